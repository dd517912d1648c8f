{{- $labels := include "podium.labels" (list . "migrate") | fromYaml | toJson }}
# Helm changes no server until this job has succeeded. A job that failed is kept, with its logs.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "podium.name" . }}-migrate
  labels: {{ $labels }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 4
  template:
    metadata:
      labels: {{ $labels }}
    spec:
      {{- include "podium.pod" . | nindent 6 }}
      restartPolicy: Never
      containers:
        - args: [db, upgrade]
          {{- include "podium.container" . | nindent 10 }}
          resources: {{ toJson .Values.migrate.resources }}
