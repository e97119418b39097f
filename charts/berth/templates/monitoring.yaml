{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- merge (include "berth.metadata" . | fromYaml) (dict "labels" .Values.serviceMonitor.labels) | toYaml | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "berth.selector" . | nindent 6 }}
  endpoints:
    - {port: http, path: /metrics, interval: {{ quote .Values.serviceMonitor.interval }}}
{{- end }}
{{- if .Values.alerts.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- merge (include "berth.metadata" . | fromYaml) (dict "labels" .Values.alerts.labels) | toYaml | nindent 2 }}
spec:
  {{- .Files.Get "samples/alerts.yaml" | nindent 2 }}
{{- end }}
