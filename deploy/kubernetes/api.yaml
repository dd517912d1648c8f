apiVersion: apps/v1
kind: Deployment
metadata:
  name: podium-api
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: &labels {app.kubernetes.io/name: podium, app.kubernetes.io/component: api}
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
      terminationGracePeriodSeconds: 45
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: *labels}
      containers:
        - name: podium
          image: podium:0.1.0
          args: [serve, --role, api]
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
          lifecycle:
            # The listener closes at SIGTERM, so the Service must have stopped sending requests by then.
            preStop:
              exec: {command: [sleep, "5"]}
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
  name: podium-api
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: podium, app.kubernetes.io/component: api}
---
apiVersion: v1
kind: Service
metadata:
  name: podium
spec:
  selector: {app.kubernetes.io/name: podium, app.kubernetes.io/component: api}
  ports:
    - {name: http, port: 8080, targetPort: http}
