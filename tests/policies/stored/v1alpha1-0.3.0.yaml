# The fields that 0.3.0 added to v1alpha1. Never edit this file: it must open in every later release.
apiVersion: podtailor.io/v1alpha1
kind: SizingPolicy
metadata: {name: stored}
spec:
  inherit: true
  freeze: true
  windows:
    - {kind: Allow, schedule: "0 9 * * 1-4", duration: 8h, timeZone: Europe/Berlin}
    - {kind: Deny, schedule: "0 0 24 11 *", duration: 5d, timeZone: Asia/Tokyo}
  cpu:
    throttling: {heal: true, tolerance: 0.3, maxLimit: 1500m}
---
apiVersion: podtailor.io/v1alpha1
kind: CpuReaperPolicy
metadata: {name: stored}
spec:
  podSelector: {matchLabels: {app: stored}}
  thresholdPercent: 95
  forSeconds: 300
  freeze: true
  windows: [{kind: Allow, schedule: "0 22 * * *", duration: 6h, timeZone: Europe/Berlin}]
---
apiVersion: podtailor.io/v1alpha1
kind: RebalancePolicy
metadata: {name: stored}
spec:
  freeze: true
  windows: [{kind: Allow, schedule: "0 22 * * *", duration: 6h, timeZone: Europe/Berlin}]
---
apiVersion: podtailor.io/v1alpha1
kind: WorkloadProfile
metadata: {name: daemonset-agent}
spec:
  workload: {kind: DaemonSet, name: agent}
  containers:
    app:
      floor: {size: 700Mi, killedAt: "2026-01-01T01:00:00Z", request: 500Mi, isolated: true}
      kills: [{at: "2026-01-01T01:00:00Z", pod: agent-1, podUid: uid-1, size: 356Mi, cause: ChildProcess}]
      childKilledAt: {uid-1: "2026-01-01T01:00:00Z"}
      resizes: [{podUid: uid-1, at: "2026-01-01T01:00:02Z", run: 1, before: 356Mi, retried: true}]
      throttling:
        at: "2026-01-01T02:00:00Z"
        limit: 400m
        ratio: 0.5
        raised:
          limit: 680m
          raisedFrom: 100m
          raisedAt: "2026-01-01T02:00:00Z"
          neededAt: "2026-01-01T02:00:00Z"
          authorLimit: 100m
          proven: 400m
          healed: true
        spin: {until: "2026-01-02T02:00:00Z", count: 2}
      usage:
        baseline: {cpu: 500m, memory: 1Gi}
        written:
          image: agent:2
          requests: {cpu: 100m, memory: 256Mi}
          limits: {cpu: 100m, memory: 356Mi}
          imageChangedAt: "2025-12-31T00:00:00Z"
          edits: {memory: {at: "2025-12-31T00:00:00Z", adopted: true}}
        reduction: {at: "2026-01-01T00:10:00Z", before: {memory: 256Mi}, restartsByPod: {uid-1: 1}}
        hold: {until: "2026-01-08T00:00:00Z", reason: it was OOM-killed, requests: {memory: 256Mi}, revision: 1a2b3c}
        limitCuts:
          cpu:
            limit: 80m
            since: "2026-01-01T00:10:00Z"
            before: 100m
            uncut: 100m
            measuredAt: "2026-01-01T00:20:00Z"
            unthrottledSince: "2026-01-01T00:15:00Z"
        growth: {at: "2026-01-01T02:30:00Z", limit: 700Mi, nodes: [node-1]}
        outliers: {memory: {node-1: {amount: 600Mi, at: "2026-01-01T02:30:00Z"}}}
        pageCache: {amount: 200Mi, at: "2026-01-01T02:30:00Z"}
        neededWorkingSet: {amount: 450Mi, at: "2026-01-01T02:30:00Z"}
        startupMemory: {amount: 300Mi, at: "2026-01-01T00:05:00Z"}
  disruptions:
    - {at: "2026-01-01T01:00:03Z", purpose: heal, pod: agent-1, podUid: uid-1, lost: the data in its emptyDir}
  requestCap: {until: "2026-01-01T02:00:00Z", resources: [memory]}
  changes:
    - at: "2026-01-01T01:00:02Z"
      action: Resized
      sizes: "app: memory 500Mi / 700Mi"
      reason: it was OOM-killed at 356Mi
      pods: [agent-1]
      outcome: Applied
  timeline:
    - {since: "2026-01-01T00:00:00Z", limits: {app: {cpu: 100m, memory: 356Mi}}, savedMillicores: 400, savedMebibytes: -244}
