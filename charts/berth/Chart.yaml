apiVersion: v2
name: berth
description: Multi-cluster Kubernetes placement, driven by Git.
type: application
version: 0.1.0
appVersion: "0.1.0"
keywords: [gitops, multi-cluster, karmada]
