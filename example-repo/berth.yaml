ignore:
  - consumers/** # applied to Argo CD or Flux, not placed by Berth
  - spare/**

# Two environments of the checkout app. Staging has a namespace of its own on two of the clusters.
sources:
  - name: staging
    path: apps/checkout/overlays/staging
    clusters: {labelSelector: {matchLabels: {staging: "true"}}}
  - name: production
    path: apps/checkout/overlays/production
    clusters: {labelSelector: {matchLabels: {env: production}}}

charts:
  - path: charts/search
    namespace: shop
    valuesFiles: [apps/search/values.yaml]

# Work that failed over returns early on weekdays, two workloads at a time.
rebalance:
  schedule: "0 5 * * 1-5"
  timezone: Europe/Dublin
  maxWorkloads: 2
