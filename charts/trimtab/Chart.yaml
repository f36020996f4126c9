apiVersion: v2
name: trimtab
description: A Kubernetes operator for Helm releases and composed resources
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
