apiVersion: v2
name: rota
description: A batch scheduler for Kubernetes that hands back quota held by jobs that cannot run
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.30.0-0"
