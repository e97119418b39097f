ignore:
  - consumers/** # applied to Argo CD or Flux, not placed by Berth
  - spare/**

charts:
  - path: charts/search
    namespace: shop
    valuesFiles: [apps/search/values.yaml]

# Work that failed over returns early on weekdays, two workloads at a time.
rebalance:
  schedule: "0 5 * * 1-5"
  timezone: Europe/Dublin
  maxWorkloads: 2
