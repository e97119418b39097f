# Taints a cluster that stops answering. Each app's toleration says how long it waits before it moves.
apiVersion: policy.karmada.io/v1alpha1
kind: ClusterTaintPolicy
metadata:
  name: unreachable
spec:
  addOnConditions:
    - {conditionType: Ready, operator: In, statusValues: ["False", Unknown]}
  removeOnConditions:
    - {conditionType: Ready, operator: In, statusValues: ["True"]}
  taints:
    - {key: example.com/unreachable, effect: NoExecute}
