# For `berth run --deliver git`: apply this to aws-dublin, and the same with its own path to each other cluster.
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  name: berth
  namespace: flux-system
spec:
  interval: 1m
  url: https://git.example.com/platform/fleet.git
  ref:
    branch: berth/deploy
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: berth
  namespace: flux-system
spec:
  interval: 10m
  sourceRef: {kind: GitRepository, name: berth}
  path: ./clusters/aws-dublin
  # Removals have passed Berth's gate by the time that they reach the branch.
  prune: true
