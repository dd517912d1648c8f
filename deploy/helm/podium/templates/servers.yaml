{{- range $role := list "api" "decider" }}
{{- $labels := include "podium.labels" (list $ $role) | fromYaml | toJson }}
{{- $servers := get $.Values $role }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "podium.name" $ }}-{{ $role }}
  labels: {{ $labels }}
spec:
  replicas: {{ $servers.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{ $labels }}
  template:
    metadata:
      labels: {{ $labels }}
      annotations: {{ toJson $.Values.podAnnotations }}
    spec:
      {{- include "podium.pod" $ | nindent 6 }}
      serviceAccountName: {{ include "podium.name" $ }}
      terminationGracePeriodSeconds: 45
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{ $labels }}
      containers:
        - args: [serve, --role, {{ $role }}]
          {{- include "podium.container" $ | nindent 10 }}
          resources: {{ toJson $servers.resources }}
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
          {{- if eq $role "api" }}
          lifecycle:
            # The listener closes at SIGTERM, so the Service must have stopped sending requests by then.
            preStop:
              exec: {command: [sleep, "5"]}
          {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "podium.name" $ }}-{{ $role }}
  labels: {{ $labels }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{ $labels }}
{{- end }}
