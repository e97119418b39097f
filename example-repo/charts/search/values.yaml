replicas: 1
memory: 1Gi
