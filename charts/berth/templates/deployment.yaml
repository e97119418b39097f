{{- $secrets := include "berth.secretFiles" . | fromYaml -}}
{{- if .Values.sops.ageKeySecret.name -}}
{{- $_ := set $secrets "age-key" .Values.sops.ageKeySecret -}}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "berth.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  # With no hub there is no Lease to keep an old pod and a new one apart.
  strategy: {type: {{ .Values.hub.enabled | ternary "RollingUpdate" "Recreate" }}}
  selector:
    matchLabels:
      {{- include "berth.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "berth.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      serviceAccountName: {{ include "berth.name" . }}
      automountServiceAccountToken: {{ include "berth.inCluster" . | default false }}
      # A Service named berth would set BERTH_* variables, which the daemon reads as flags.
      enableServiceLinks: false
      securityContext: {{ toJson .Values.podSecurityContext }}
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      affinity:
        {{- if .Values.affinity }}
        {{- toYaml .Values.affinity | nindent 8 }}
        {{- else }}
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    {{- include "berth.selector" . | nindent 20 }}
        {{- end }}
      containers:
        - name: berth
          {{- $image := required "Set image.repository to where you pushed the image built from the Dockerfile." .Values.image.repository }}
          image: {{ printf "%s:%s" $image (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            {{- include "berth.args" . | nindent 12 }}
          env:
            # The root file system is read-only, and Helm writes under the home folder.
            - {name: HOME, value: /tmp}
            {{- if .Values.git.sshSecret.name }}
            - name: GIT_SSH_COMMAND
              value: >-
                ssh -i /etc/berth/ssh/identity -o IdentitiesOnly=yes
                -o UserKnownHostsFile=/etc/berth/ssh/known_hosts -o StrictHostKeyChecking=yes
            {{- end }}
            {{- if .Values.sops.ageKeySecret.name }}
            - {name: SOPS_AGE_KEY_FILE, value: {{ printf "/etc/berth/age-key/%s" .Values.sops.ageKeySecret.key | quote }}}
            {{- end }}
            {{- if .Values.proxy.urlSecret.name }}
            {{- range list "HTTPS_PROXY" "HTTP_PROXY" }}
            - {name: {{ . }}, valueFrom: {secretKeyRef: {{ toJson $.Values.proxy.urlSecret }}}}
            {{- end }}
            {{- end }}
            {{- with .Values.proxy.noProxy }}
            - {name: NO_PROXY, value: {{ join "," . | quote }}}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: http, containerPort: 8080}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /var/lib/berth}
            - {name: tmp, mountPath: /tmp}
            {{- range $flag, $_ := $secrets }}
            - {name: {{ $flag }}, mountPath: /etc/berth/{{ $flag }}, readOnly: true}
            {{- end }}
            {{- if .Values.git.sshSecret.name }}
            - {name: ssh, mountPath: /etc/berth/ssh, readOnly: true}
            {{- end }}
            {{- if .Values.plugins.configMap }}
            - {name: plugins, mountPath: /etc/berth/plugins, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - {name: state, emptyDir: {}}
        # Helm is given decrypted values as files, and ssh-keygen the signing key, which should not reach the node's disk.
        - {name: tmp, emptyDir: {{ or .Values.sops.ageKeySecret.name .Values.signing.keySecret.name | empty | ternary "{}" "{medium: Memory}" }}}
        {{- range $flag, $secret := $secrets }}
        - name: {{ $flag }}
          secret:
            secretName: {{ quote $secret.name }}
            {{- /* Those files name their Secret's other keys. */}}
            {{- if not (has $flag (list "source-credentials" "notify")) }}
            items:
              - {key: {{ quote $secret.key }}, path: {{ quote $secret.key }}}
            {{- end }}
        {{- end }}
        {{- with .Values.git.sshSecret.name }}
        - name: ssh
          secret: {secretName: {{ quote . }}, defaultMode: 0440}
        {{- end }}
        {{- with .Values.plugins.configMap }}
        - name: plugins
          configMap: {name: {{ quote . }}}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- if gt (int .Values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "berth.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "berth.selector" . | nindent 6 }}
{{- end }}
