{{- define "berth.name" -}}
{{- ternary .Release.Name (printf "%s-berth" .Release.Name) (contains "berth" .Release.Name) -}}
{{- end }}

{{/* For what lives outside the release's namespace, where two releases could share a name. */}}
{{- define "berth.globalName" -}}
{{ include "berth.name" . }}:{{ .Release.Namespace }}
{{- end }}

{{/* Empty unless the hub is the cluster that Berth runs in. */}}
{{- define "berth.inCluster" -}}
{{ if and .Values.hub.enabled (not .Values.hub.kubeconfigSecret.name) }}true{{ end }}
{{- end }}

{{- define "berth.selector" -}}
app.kubernetes.io/name: berth
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "berth.labels" -}}
{{ include "berth.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "berth.metadata" -}}
name: {{ include "berth.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "berth.labels" . | nindent 2 }}
{{- end }}

{{/* The Secrets that are in use, by the flag that reads each. They are mounted, so that a rotated one is seen. */}}
{{- define "berth.secretFiles" -}}
{{- $all := dict
  "kubeconfig" .Values.hub.kubeconfigSecret
  "members" .Values.members.kubeconfigSecret
  "git-token-file" .Values.git.tokenSecret
  "deploy-token-file" .Values.git.deployTokenSecret
  "source-credentials" .Values.git.sourceCredentialsSecret
  "github-app-key-file" .Values.githubApp.keySecret
  "trusted-signers" .Values.signing.trustedSignersSecret
  "signing-key" .Values.signing.keySecret
  "forge-token-file" .Values.forge.tokenSecret
  "prometheus-token-file" .Values.prometheus.tokenSecret
  "notify" .Values.notifications.secret
  "webhook-secret-file" .Values.webhook.signingSecret }}
{{- range $flag, $secret := $all }}
{{- if $secret.name }}
{{ $flag }}: {{ toJson $secret }}
{{- end }}
{{- end }}
{{- end }}

{{/* What the daemon would refuse only once it runs, and what it could not notice. */}}
{{- define "berth.check" -}}
{{- $values := .Values }}
{{- range list $values.git.url $values.git.deployRepo }}
{{- if regexMatch "^https?://[^/]*@" . }}
{{- fail "A Git URL contains credentials. Put them in git.username and git.tokenSecret." }}
{{- end }}
{{- end }}
{{- if contains "@" $values.prometheus.url }}
{{- fail "prometheus.url contains credentials. Use prometheus.tokenSecret, or BERTH_PROMETHEUS_URL in extraEnv." }}
{{- end }}
{{- if ne (empty $values.githubApp.id) (empty $values.githubApp.keySecret.name) }}
{{- fail "githubApp.id and githubApp.keySecret.name go together." }}
{{- end }}
{{- if and $values.plugins.files (not $values.plugins.configMap) }}
{{- fail "plugins.files needs plugins.configMap." }}
{{- end }}
{{- if and (eq $values.deliver "karmada") $values.members.kubeconfigSecret.name }}
{{- fail "Karmada reaches its members itself. Leave out members.kubeconfigSecret." }}
{{- end }}
{{- if not $values.hub.enabled }}
{{- if or (ne $values.deliver "git") $values.decisionsNamespace $values.hub.kubeconfigSecret.name }}
{{- fail "hub.enabled=false needs deliver=git, and neither decisionsNamespace nor hub.kubeconfigSecret." }}
{{- end }}
{{- if gt (int $values.replicas) 1 }}
{{- fail "With no hub there is no leader election. Set replicas=1." }}
{{- end }}
{{- end }}
{{- end }}

{{- define "berth.args" -}}
{{- include "berth.check" . }}
{{- $values := .Values }}
{{- $git := $values.git }}
{{- /* A number in a values file is a float, which would print as 1.234567e+06. */}}
{{- $appId := $values.githubApp.id }}
{{- $flags := dict
  "repo" (required "Set git.url to the repository that Berth reads." $git.url)
  "branch" $git.branch
  "path" $git.path
  "status-branch" $git.statusBranch
  "interval" $git.interval
  "resync" $git.resync
  "git-username" $git.username
  "github-app-id" (kindIs "string" $appId | ternary $appId (int64 $appId))
  "deliver" $values.deliver
  "in-cluster" (include "berth.inCluster" . | empty | not)
  "namespace" .Release.Namespace
  "listen" ":8080"
  "state-dir" "/var/lib/berth"
  "decisions-namespace" $values.decisionsNamespace
  "forge" $values.forge.kind
  "forge-url" $values.forge.url
  "prometheus-url" $values.prometheus.url
  "allow-exec" $values.allow.exec
  "allow-remote-bases" $values.allow.remoteBases
  "allow-outside" $values.allow.outside
  "dry-run" $values.dryRun
  "log-level" $values.logLevel }}
{{- if eq $values.deliver "git" }}
{{- $flags = merge $flags (dict "deploy-branch" $git.deployBranch "deploy-repo" $git.deployRepo) }}
{{- else if eq $values.deliver "karmada" }}
{{- $flags = merge $flags (dict "scheduler-name" $values.karmada.schedulerName "no-ingress-status" (not $values.karmada.ingressStatus)) }}
{{- end }}
{{- range $flag, $secret := include "berth.secretFiles" . | fromYaml }}
{{- $_ := set $flags $flag (printf "/etc/berth/%s/%s" $flag $secret.key) }}
{{- end }}
{{- $args := list "run" }}
{{- range $flag, $value := $flags }}
{{- if $value }}
{{- $args = append $args (kindIs "bool" $value | ternary (printf "--%s" $flag) (printf "--%s=%v" $flag $value)) }}
{{- end }}
{{- end }}
{{- range $values.plugins.files }}
{{- $args = append $args (printf "--plugin=/etc/berth/plugins/%s" .) }}
{{- end }}
{{- concat $args $values.extraArgs | toYaml }}
{{- end }}
