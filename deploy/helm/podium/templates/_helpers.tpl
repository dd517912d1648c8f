{{/* The start of every object's name. It leaves room for a suffix. */}}
{{- define "podium.name" -}}
{{ contains "podium" .Release.Name | ternary .Release.Name (print .Release.Name "-podium") | trunc 54 | trimSuffix "-" }}
{{- end }}

{{/* A value as a variable's text. Helm would print 10000000 as 1e+07. */}}
{{- define "podium.text" -}}
{{ kindIs "string" . | ternary . (toJson .) }}
{{- end }}

{{/* Takes a list of the root context and the component. */}}
{{- define "podium.labels" -}}
app.kubernetes.io/name: podium
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* The fields that every pod's spec has. */}}
{{- define "podium.pod" -}}
# Kubernetes would set PODIUM_PORT to tcp://..., after the Service's name.
enableServiceLinks: false
automountServiceAccountToken: false
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
{{- range . }}
  - name: {{ quote . }}
{{- end }}
{{- end }}
nodeSelector: {{ toJson .Values.nodeSelector }}
tolerations: {{ toJson .Values.tolerations }}
volumes: {{ prepend .Values.volumes (dict "name" "tmp" "emptyDir" dict) | toJson }}
{{- end }}

{{/* The fields that every container has. */}}
{{- define "podium.container" -}}
name: podium
image: {{ print .Values.image.repository ":" (include "podium.text" (.Values.image.tag | default .Chart.AppVersion)) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
envFrom:
  - secretRef: {name: {{ quote .Values.existingSecret }}}
env:
  # Naming it keeps a pod from starting without it, on a SQLite file of its own.
  - name: PODIUM_DB
    valueFrom:
      secretKeyRef: {name: {{ quote .Values.existingSecret }}, key: PODIUM_DB}
  - {name: PODIUM_MIGRATE_AT_START, value: "false"}
{{- range $name, $value := .Values.settings }}
{{- if has $name (list "PODIUM_DB" "PODIUM_SECRET_KEYS") }}
{{- fail (printf "Put %s in the Secret %s, not in settings." $name $.Values.existingSecret) }}
{{- else if has $name (list "PODIUM_HOST" "PODIUM_PORT" "PODIUM_ROLE" "PODIUM_MIGRATE_AT_START") }}
{{- fail (printf "Remove %s from settings: the chart sets it." $name) }}
{{- end }}
  - name: {{ quote $name }}
    {{- /* Kubernetes reads $(NAME) as a variable, and $$ as $. */}}
    value: {{ include "podium.text" $value | replace "$" "$$" | quote }}
{{- end }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
volumeMounts: {{ prepend .Values.volumeMounts (dict "name" "tmp" "mountPath" "/tmp") | toJson }}
{{- end }}
