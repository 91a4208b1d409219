# Written by `python -m deploy.generate`. Do not edit.
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: podtailor-watcher
  namespace: podtailor
  labels:
    app.kubernetes.io/name: podtailor
    app.kubernetes.io/component: watcher
    app.kubernetes.io/instance: podtailor
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: podtailor
      app.kubernetes.io/component: watcher
  template:
    metadata:
      labels:
        app.kubernetes.io/component: watcher
        app.kubernetes.io/instance: podtailor
        app.kubernetes.io/name: podtailor
    spec:
      serviceAccountName: podtailor-watcher
      priorityClassName: podtailor
      enableServiceLinks: false
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      nodeSelector:
        kubernetes.io/os: linux
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        matchLabelKeys:
        - pod-template-hash
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: podtailor
            app.kubernetes.io/component: watcher
      - topologyKey: topology.kubernetes.io/zone
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        matchLabelKeys:
        - pod-template-hash
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: podtailor
            app.kubernetes.io/component: watcher
      containers:
      - name: watcher
        image: podtailor:0.3.0
        imagePullPolicy: IfNotPresent
        resources:
          limits:
            memory: 1Gi
          requests:
            cpu: 100m
            memory: 256Mi
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop:
            - ALL
        terminationMessagePolicy: FallbackToLogsOnError
        startupProbe:
          httpGet:
            path: /healthz
            port: metrics
          periodSeconds: 2
          timeoutSeconds: 2
          failureThreshold: 150
        livenessProbe:
          httpGet:
            path: /healthz
            port: metrics
          timeoutSeconds: 5
          failureThreshold: 6
        readinessProbe:
          httpGet:
            path: /readyz
            port: metrics
          periodSeconds: 5
          timeoutSeconds: 3
        args:
        - watcher
        - --metrics-port=8080
        - --evictions-per-minute=30
        - --eviction-burst=10
        - --backoff=1m
        - --max-backoff=1h
        - --lease-duration=15s
        - --sample-max-age=2m
        - --max-profiles=5000
        - '--host=::'
        - --own-namespace=podtailor
        - --log-level=info
        - --log-format=json
        ports:
        - name: metrics
          containerPort: 8080
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: podtailor-webhook
  namespace: podtailor
  labels:
    app.kubernetes.io/name: podtailor
    app.kubernetes.io/component: webhook
    app.kubernetes.io/instance: podtailor
spec:
  replicas: 2
  minReadySeconds: 5
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: podtailor
      app.kubernetes.io/component: webhook
  template:
    metadata:
      labels:
        app.kubernetes.io/component: webhook
        app.kubernetes.io/instance: podtailor
        app.kubernetes.io/name: podtailor
    spec:
      serviceAccountName: podtailor-webhook
      priorityClassName: podtailor
      enableServiceLinks: false
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      nodeSelector:
        kubernetes.io/os: linux
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        matchLabelKeys:
        - pod-template-hash
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: podtailor
            app.kubernetes.io/component: webhook
      - topologyKey: topology.kubernetes.io/zone
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        matchLabelKeys:
        - pod-template-hash
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: podtailor
            app.kubernetes.io/component: webhook
      terminationGracePeriodSeconds: 20
      containers:
      - name: webhook
        image: podtailor:0.3.0
        imagePullPolicy: IfNotPresent
        resources:
          limits:
            memory: 512Mi
          requests:
            cpu: 100m
            memory: 160Mi
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop:
            - ALL
        terminationMessagePolicy: FallbackToLogsOnError
        startupProbe:
          httpGet:
            path: /healthz
            port: metrics
          periodSeconds: 2
          timeoutSeconds: 2
          failureThreshold: 150
        livenessProbe:
          httpGet:
            path: /healthz
            port: metrics
          timeoutSeconds: 5
          failureThreshold: 6
        readinessProbe:
          httpGet:
            path: /readyz
            port: metrics
          periodSeconds: 5
          timeoutSeconds: 3
        args:
        - webhook
        - --port=10250
        - --metrics-port=8080
        - --cert-dir=/etc/podtailor/tls
        - --drain-seconds=10
        - '--host=::'
        - --own-namespace=podtailor
        - --log-level=info
        - --log-format=json
        ports:
        - name: hooks
          containerPort: 10250
        - name: metrics
          containerPort: 8080
        volumeMounts:
        - name: tls
          mountPath: /etc/podtailor/tls
          readOnly: true
      volumes:
      - name: tls
        secret:
          secretName: podtailor-webhook-tls
          items:
          - key: tls.crt
            path: tls.crt
          - key: tls.key
            path: tls.key
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: podtailor-ca
  namespace: podtailor
  labels:
    app.kubernetes.io/name: podtailor
    app.kubernetes.io/component: certificates
    app.kubernetes.io/instance: podtailor
spec:
  isCA: true
  commonName: podtailor-ca
  secretName: podtailor-ca
  duration: 87600h0m0s
  privateKey:
    algorithm: ECDSA
    size: 256
    rotationPolicy: Never
  issuerRef:
    kind: Issuer
    name: podtailor-self-signed
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: podtailor-webhook
  namespace: podtailor
  labels:
    app.kubernetes.io/name: podtailor
    app.kubernetes.io/component: certificates
    app.kubernetes.io/instance: podtailor
spec:
  secretName: podtailor-webhook-tls
  dnsNames:
  - podtailor-webhook.podtailor.svc
  usages:
  - digital signature
  - server auth
  privateKey:
    algorithm: ECDSA
    size: 256
    rotationPolicy: Always
  issuerRef:
    kind: Issuer
    name: podtailor-ca
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: podtailor-self-signed
  namespace: podtailor
  labels:
    app.kubernetes.io/name: podtailor
    app.kubernetes.io/component: certificates
    app.kubernetes.io/instance: podtailor
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: podtailor-ca
  namespace: podtailor
  labels:
    app.kubernetes.io/name: podtailor
    app.kubernetes.io/component: certificates
    app.kubernetes.io/instance: podtailor
spec:
  ca:
    secretName: podtailor-ca
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: podtailor
  labels:
    app.kubernetes.io/name: podtailor
    app.kubernetes.io/component: webhook
    app.kubernetes.io/instance: podtailor
  annotations:
    admissions.enforcer/disabled: 'true'
    cert-manager.io/inject-ca-from: podtailor/podtailor-webhook
webhooks:
- name: pods.podtailor.io
  rules:
  - apiGroups:
    - ''
    apiVersions:
    - v1
    resources:
    - pods
    operations:
    - CREATE
  admissionReviewVersions:
  - v1
  clientConfig:
    service:
      namespace: podtailor
      name: podtailor-webhook
      path: /mutate/pods
      port: 443
  sideEffects: None
  timeoutSeconds: 3
  failurePolicy: Ignore
  reinvocationPolicy: IfNeeded
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - kube-system
      - podtailor
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: podtailor
  labels:
    app.kubernetes.io/name: podtailor
    app.kubernetes.io/component: webhook
    app.kubernetes.io/instance: podtailor
  annotations:
    admissions.enforcer/disabled: 'true'
    cert-manager.io/inject-ca-from: podtailor/podtailor-webhook
webhooks:
- name: policies.podtailor.io
  rules:
  - apiGroups:
    - podtailor.io
    apiVersions:
    - v1alpha1
    resources:
    - clustersizingpolicies
    - cpureaperpolicies
    - rebalancepolicies
    - sizingpolicies
    - zonepolicies
    operations:
    - CREATE
    - UPDATE
  failurePolicy: Fail
  admissionReviewVersions:
  - v1
  clientConfig:
    service:
      namespace: podtailor
      name: podtailor-webhook
      path: /validate/policies
      port: 443
  sideEffects: None
  timeoutSeconds: 3
