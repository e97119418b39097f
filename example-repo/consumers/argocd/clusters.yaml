# For `berth run --deliver git`: one Application for each folder that Berth writes.
# Argo CD has to know each cluster by the name that Berth uses.
# It cannot decrypt this example's payments.sops.yaml without a plugin, and fails the sync where that is placed.
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata:
  name: berth-clusters
  namespace: argocd
spec:
  goTemplate: true
  goTemplateOptions: [missingkey=error]
  generators:
    - git:
        repoURL: https://git.example.com/platform/fleet.git
        revision: berth/deploy
        directories:
          - path: clusters/*
  syncPolicy:
    # Deleting this ApplicationSet must not delete what runs.
    preserveResourcesOnDeletion: true
  template:
    metadata:
      name: "berth-{{ .path.basenameNormalized }}"
    spec:
      project: default
      source:
        repoURL: https://git.example.com/platform/fleet.git
        targetRevision: berth/deploy
        path: "{{ .path.path }}"
      destination:
        name: "{{ .path.basename }}"
      syncPolicy:
        # Removals have passed Berth's gate by the time that they reach the branch.
        automated: {prune: true, selfHeal: true, allowEmpty: true}
        syncOptions: [ServerSideApply=true]
