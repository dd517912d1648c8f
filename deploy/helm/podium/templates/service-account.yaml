apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "podium.name" . }}
  annotations: {{ toJson .Values.serviceAccount.annotations }}
automountServiceAccountToken: false
