# No policy selects this. It follows the Deployment, by propagateDeps.
apiVersion: v1
kind: ConfigMap
metadata:
  name: storefront
  namespace: shop
data:
  CURRENCY: EUR
  CATALOG_URL: http://catalog.shop
---
apiVersion: policy.karmada.io/v1alpha1
kind: OverridePolicy
metadata:
  name: us-prices
  namespace: shop
spec:
  resourceSelectors:
    - {apiVersion: v1, kind: ConfigMap, name: storefront}
  overrideRules:
    - targetCluster:
        labelSelector:
          matchLabels: {residency: us}
      overriders:
        plaintext:
          - {path: /data/CURRENCY, operator: replace, value: USD}
