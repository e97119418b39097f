apiVersion: v1
kind: Service
metadata:
  {{- include "berth.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "berth.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 8080, targetPort: http}
{{- with .Values.webhook.ingress }}
{{- if .enabled }}
{{- $_ := required "webhook.ingress needs webhook.signingSecret.name." $.Values.webhook.signingSecret.name }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "berth.metadata" $ | nindent 2 }}
  annotations: {{ toJson .annotations }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .tlsSecretName }}
  tls:
    - {hosts: [{{ quote .host }}], secretName: {{ quote .tlsSecretName }}}
  {{- end }}
  rules:
    - host: {{ required "Set webhook.ingress.host." .host | quote }}
      http:
        paths:
          - path: /webhook
            pathType: Exact
            backend:
              service:
                name: {{ include "berth.name" $ }}
                port: {name: http}
{{- end }}
{{- end }}
