# A cluster whose DNS is broken gets no traffic. Its pods keep running.
apiVersion: remedy.karmada.io/v1alpha1
kind: Remedy
metadata:
  name: broken-dns
spec:
  decisionMatches:
    - clusterConditionMatch:
        conditionType: ServiceDomainNameResolutionReady
        operator: Equal
        conditionStatus: "False"
  actions: [TrafficControl]
