# Dublin is closest to most customers, so it takes twice the share of any other cluster.
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata:
  name: storefront
  namespace: shop
spec:
  resourceSelectors:
    - {apiVersion: apps/v1, kind: Deployment, name: storefront}
    - {apiVersion: v1, kind: Service, name: storefront}
    - {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, name: storefront}
  propagateDeps: true
  placement:
    clusterAffinity:
      labelSelector:
        matchLabels: {env: production}
    clusterTolerations:
      - {key: example.com/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
    replicaScheduling:
      replicaSchedulingType: Divided
      replicaDivisionPreference: Weighted
      weightPreference:
        staticWeightList:
          - targetCluster:
              clusterNames: [aws-dublin]
            weight: 2
          - targetCluster:
              labelSelector:
                matchLabels: {env: production}
            weight: 1
