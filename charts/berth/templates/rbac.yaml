{{- $name := include "berth.name" . }}
{{- $mode := .Values.deliver -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "berth.metadata" . | nindent 2 }}
  annotations: {{ toJson .Values.serviceAccount.annotations }}
automountServiceAccountToken: false
{{- if and .Values.rbac.create (include "berth.inCluster" .) }}
{{- $global := include "berth.globalName" . }}
{{- $keep := "[list, watch, create, patch, delete]" }}

{{- include "berth.role" (list . "Role" $name .Release.Namespace) }}
  # Kubernetes cannot limit a POST by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [berth]
    verbs: [get, patch]
  # To see `berth pause`.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [berth-state{{ if eq $mode "karmada" }}, berth-applied{{ end }}{{ if .Values.rbac.rollouts }}, berth-rollouts{{ end }}]
    verbs: [create, patch]
  {{- if .Values.rbac.rollouts }}
  # The versions that rollouts keep. Kubernetes cannot limit a right by label.
  - apiGroups: [""]
    resources: [secrets]
    verbs: {{ $keep }}
  {{- end }}

{{- include "berth.role" (list . "ClusterRole" $global "") }}
  - apiGroups: [cluster.karmada.io]
    resources: [clusters]
    verbs: {{ $keep }}
  {{- if ne $mode "karmada" }}
  - apiGroups: [cluster.karmada.io]
    resources: [clusters/status]
    verbs: [patch]
  {{- end }}
  {{- with include "berth.crds" . | fromYamlArray }}
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: {{ toJson . }}
    verbs: [get, create, patch]
  {{- end }}
  {{- if ne $mode "git" }}
  - apiGroups: [work.karmada.io]
    resources: [resourcebindings, clusterresourcebindings]
    verbs: {{ eq $mode "direct" | ternary $keep "[list, watch, patch]" }}
  - apiGroups: [work.karmada.io]
    resources: [resourcebindings/status, clusterresourcebindings/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  {{- end }}
  {{- if eq $mode "direct" }}
  # A binding lives in the namespace of its object.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [create]
  - apiGroups: [networking.karmada.io]
    resources: [multiclusterservices, multiclusteringresses]
    verbs: {{ $keep }}
  - apiGroups: [networking.karmada.io]
    resources: [multiclusterservices/status, multiclusteringresses/status]
    verbs: [patch]
  - apiGroups: [externaldns.k8s.io]
    resources: [dnsendpoints]
    verbs: {{ $keep }}
  {{- else if eq $mode "karmada" }}
  {{- range concat (include "berth.karmadaKinds" . | fromYamlArray) .Values.karmada.templates }}
  - apiGroups: {{ toJson .apiGroups }}
    resources: {{ toJson .resources }}
    verbs: [get, list, watch, create, patch, delete]
  {{- end }}
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch, create, patch]
  {{- if .Values.karmada.ingressStatus }}
  - apiGroups: [networking.karmada.io]
    resources: [multiclusteringresses/status]
    verbs: [patch]
  {{- end }}
  {{- end }}

{{- with .Values.decisionsNamespace }}
{{- include "berth.role" (list $ "Role" (printf "%s:decisions" $global) .) }}
  - apiGroups: [berth.dev]
    resources: [placementdecisions]
    verbs: {{ $keep }}
{{- end }}

{{- range eq $mode "direct" | ternary .Values.members.secretNamespaces list }}
{{- include "berth.role" (list $ "Role" (printf "%s:members" $global) .) }}
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
{{- end }}
{{- end }}
