replicas: 3
memory: 4Gi
