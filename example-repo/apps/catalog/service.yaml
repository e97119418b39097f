apiVersion: v1
kind: Service
metadata:
  name: catalog
  namespace: shop
spec:
  selector: {app: catalog}
  ports:
    - {name: http, port: 80, targetPort: http}
---
# With no lists of providers and consumers, every cluster is both, those that join later too.
apiVersion: networking.karmada.io/v1alpha1
kind: MultiClusterService
metadata:
  name: catalog
  namespace: shop
spec:
  types: [CrossCluster]
