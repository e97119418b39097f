apiVersion: apps/v1
kind: Deployment
metadata:
  name: catalog
  namespace: shop
spec:
  replicas: 6
  selector:
    matchLabels: {app: catalog}
  template:
    metadata:
      labels: {app: catalog}
    spec:
      containers:
        - name: catalog
          image: registry.example.com/shop/catalog:5.3.1
          ports:
            - {name: http, containerPort: 8080}
          resources:
            requests: {cpu: 250m, memory: 1Gi}
