{{/* A binding to the ServiceAccount, and its role up to `rules:`. Takes the context, kind, name and namespace. */}}
{{- define "berth.role" }}
{{- $root := index . 0 }}
{{- $kind := index . 1 }}
{{- $metadata := dict "name" (index . 2) "labels" (include "berth.labels" $root | fromYaml) }}
{{- with index . 3 }}
{{- $_ := set $metadata "namespace" . }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ quote $metadata.name }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "berth.name" $root }}, namespace: {{ quote $root.Release.Namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
{{- end }}

{{/* The CRDs that the daemon installs where they are missing. */}}
{{- define "berth.crds" }}
{{- if .Values.rbac.installCrds }}
{{- if ne .Values.deliver "karmada" }}
- clusters.cluster.karmada.io
{{- end }}
{{- if eq .Values.deliver "direct" }}
- resourcebindings.work.karmada.io
- clusterresourcebindings.work.karmada.io
- multiclusterservices.networking.karmada.io
- multiclusteringresses.networking.karmada.io
{{- end }}
{{- if .Values.decisionsNamespace }}
- placementdecisions.berth.dev
{{- end }}
{{- end }}
{{- end }}

{{/* Karmada's own kinds, which a repository may have beside its templates. */}}
{{- define "berth.karmadaKinds" }}
- apiGroups: [policy.karmada.io]
  resources:
    - propagationpolicies
    - clusterpropagationpolicies
    - overridepolicies
    - clusteroverridepolicies
    - clustertaintpolicies
    - federatedresourcequotas
- apiGroups: [networking.karmada.io]
  resources: [multiclusterservices, multiclusteringresses]
- apiGroups: [autoscaling.karmada.io]
  resources: [federatedhpas, cronfederatedhpas]
- apiGroups: [remedy.karmada.io]
  resources: [remedies]
- apiGroups: [apps.karmada.io]
  resources: [workloadrebalancers]
{{- end }}
