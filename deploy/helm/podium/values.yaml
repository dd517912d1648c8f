image:
  # Where you pushed the image that deploy/Dockerfile builds. No public registry has it.
  repository: podium
  # By default, the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # The names of Secrets with the registry's credentials.
  pullSecrets: []

# The Secret that you created. Each of its keys becomes a variable of every pod, and PODIUM_DB must be one of them.
existingSecret: podium

# The other variables of every pod. Changing one replaces the pods.
settings:
  PODIUM_AUTH_ENABLED: true
  PODIUM_DB_POOL_SIZE: 8

api:
  replicas: 2
  resources:
    requests: {cpu: 500m, memory: 512Mi}
    limits: {memory: 2Gi}

decider:
  replicas: 2
  resources:
    requests: {cpu: 500m, memory: 512Mi}
    limits: {memory: 2Gi}

# The job that upgrades the database before each install and upgrade.
migrate:
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 512Mi}

service:
  type: ClusterIP
  port: 8080

ingress:
  # Setting a host creates an Ingress.
  host: ""
  className: ""
  # The Secret with the host's certificate.
  tlsSecret: ""
  annotations: {}

serviceAccount:
  # Bind a cloud role here, such as eks.amazonaws.com/role-arn, for SQS or the blob store.
  annotations: {}

# For every pod, such as a private CA's certificate.
volumes: []
volumeMounts: []

podAnnotations: {}
nodeSelector: {}
tolerations: []
