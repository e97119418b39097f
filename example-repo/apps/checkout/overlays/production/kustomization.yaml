apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: shop
resources: [../../base, payments.sops.yaml]
labels:
  - pairs: {app: checkout}
replicas:
  - {name: checkout, count: 4}
images:
  - {name: registry.example.com/shop/checkout, newTag: 1.9.2}
configMapGenerator:
  - name: checkout
    behavior: merge
    literals: [PAYMENTS=live]
