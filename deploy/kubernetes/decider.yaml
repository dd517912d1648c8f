apiVersion: apps/v1
kind: Deployment
metadata:
  name: podium-decider
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: &labels {app.kubernetes.io/name: podium, app.kubernetes.io/component: decider}
  template:
    metadata:
      labels: *labels
    spec:
      serviceAccountName: podium
      # Kubernetes would set PODIUM_PORT to tcp://..., after the Service's name.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile: {type: RuntimeDefault}
      terminationGracePeriodSeconds: 40
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: *labels}
      containers:
        - name: podium
          image: podium:0.1.0
          args: [serve, --role, decider]
          envFrom:
            - configMapRef: {name: podium}
          env:
            - name: PODIUM_DB
              valueFrom:
                secretKeyRef: {name: podium, key: PODIUM_DB}
            - name: PODIUM_SECRET_KEYS
              valueFrom:
                secretKeyRef: {name: podium, key: PODIUM_SECRET_KEYS, optional: true}
          ports:
            - {name: http, containerPort: 8080}
          startupProbe:
            httpGet: {path: /health/live, port: http}
            periodSeconds: 1
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /health/live, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /health/ready, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: podium-decider
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: podium, app.kubernetes.io/component: decider}
