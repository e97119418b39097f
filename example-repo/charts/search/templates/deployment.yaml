apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      app: {{ .Release.Name }}
  template:
    metadata:
      labels:
        app: {{ .Release.Name }}
    spec:
      containers:
        - name: search
          image: registry.example.com/shop/search:{{ .Chart.AppVersion }}
          resources:
            requests:
              cpu: "1"
              memory: {{ .Values.memory }}
