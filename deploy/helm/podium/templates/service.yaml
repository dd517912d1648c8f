{{- $labels := include "podium.labels" (list . "api") | fromYaml | toJson }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "podium.name" . }}
  labels: {{ $labels }}
spec:
  type: {{ .Values.service.type }}
  selector: {{ $labels }}
  ports:
    - {name: http, port: {{ .Values.service.port }}, targetPort: http}
