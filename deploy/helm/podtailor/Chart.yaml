apiVersion: v2
name: podtailor
description: Keeps Kubernetes pods the right size. Heals OOM kills, sets CPU limits by policy, replaces runaway pods.
type: application
version: 0.3.0
appVersion: 0.3.0
keywords: [oom, resources, rightsizing, admission-webhook]
annotations:
  artifacthub.io/license: Apache-2.0
