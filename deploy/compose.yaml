# Podium on one machine, with a local stand-in for SQS. See docs/how-to/deploy.md.
name: podium

x-podium: &podium
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  environment:
    PODIUM_DB: postgresql://podium:${POSTGRES_PASSWORD:-podium}@postgres/podium
    PODIUM_AUTH_ENABLED: "true"
    PODIUM_SECRET_KEYS: ${PODIUM_SECRET_KEYS:-}
    PODIUM_BLOB_URL: /data/blobs
    PODIUM_SQS_ENABLED: "true"
    # ElasticMQ accepts any key.
    AWS_ENDPOINT_URL_SQS: http://elasticmq:9324
    AWS_REGION: us-east-1
    AWS_ACCESS_KEY_ID: local
    AWS_SECRET_ACCESS_KEY: local
  depends_on:
    postgres: {condition: service_healthy}
    elasticmq: {condition: service_started}
  read_only: true
  # /tmp is not a tmpfs, since large responses are written there to keep them out of memory.
  volumes: [/tmp, "data:/data"]
  cap_drop: [ALL]
  restart: unless-stopped
  stop_grace_period: 40s

services:
  api:
    <<: *podium
    command: [serve, --role, api]
    ports: ["127.0.0.1:8080:8080"]

  decider:
    <<: *podium
    command: [serve, --role, decider]

  # Postgres has no published port. The password is applied only when the volume is first created.
  postgres:
    image: postgres:15
    environment:
      POSTGRES_USER: podium
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-podium}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, since the image first runs a temporary server on a Unix socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, podium]
      interval: 2s
      retries: 30
    restart: unless-stopped

  # ElasticMQ keeps its messages in memory only.
  elasticmq:
    image: softwaremill/elasticmq-native:1.7.1
    ports: ["127.0.0.1:9324:9324"]
    restart: unless-stopped

volumes:
  data:
  postgres:
