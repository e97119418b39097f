apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: log-agent
  namespace: platform
spec:
  selector:
    matchLabels: {app: log-agent}
  template:
    metadata:
      labels: {app: log-agent}
    spec:
      containers:
        - name: agent
          image: registry.example.com/platform/log-agent:3.2.0
          resources:
            requests: {cpu: 50m, memory: 64Mi}
---
# On every cluster, drained ones too.
apiVersion: policy.karmada.io/v1alpha1
kind: ClusterPropagationPolicy
metadata:
  name: everywhere
spec:
  resourceSelectors:
    - {apiVersion: apps/v1, kind: DaemonSet, namespace: platform}
  placement:
    clusterTolerations:
      - operator: Exists
