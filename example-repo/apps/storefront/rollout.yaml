# A new image or config reaches one cluster first. If it fails anywhere, every cluster goes back to the last good one.
apiVersion: berth.dev/v1alpha1
kind: RolloutPolicy
metadata:
  name: storefront
  namespace: shop
spec:
  # These travel together. Leave the list out to cover the whole namespace.
  resourceSelectors:
    - {apiVersion: apps/v1, kind: Deployment, name: storefront}
    - {apiVersion: v1, kind: ConfigMap, name: storefront}
  # A stage starts when the one before it has been healthy for its soak.
  stages:
    - name: canary
      clusters:
        clusterNames: [azure-virginia]
      soak: 10m
      # With `berth run --prometheus-url`, a query can fail a stage too:
      # checks: [{name: errors, prometheus: 'error_ratio{cluster="${cluster.name}"} < 0.01'}]
    - name: europe
      clusters:
        labelSelector:
          matchLabels: {residency: eu}
      soak: 10m
    - name: rest # all that are left; add `approval: true` to wait for a person
