# No policy selects this namespace, so each staging cluster gets a whole copy.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: shop-staging
resources: [../../base]
images:
  - {name: registry.example.com/shop/checkout, newTag: 1.10.0}
secretGenerator:
  - name: payments
    literals: [PAYMENTS_TOKEN=test]
