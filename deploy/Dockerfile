# Build from the root of the checkout: docker build --file deploy/Dockerfile --tag podium:0.1.0 .

# To choose others: --build-arg EXTRAS=otel,ai
ARG EXTRAS=otel,amqp,kafka,nats,redis

FROM node:22-slim AS console
WORKDIR /source/ui
COPY ui/package.json ui/package-lock.json ui/.npmrc ./
RUN npm ci --omit=dev
COPY ui .
RUN npm run build

FROM python:3.11-slim AS build
ARG EXTRAS
WORKDIR /source
COPY . .
COPY --from=console /source/api/podium_api/console api/podium_api/console
RUN python -m venv --without-pip /opt/podium \
    && python -m pip --python /opt/podium/bin/python install --no-cache-dir --constraint requirements.lock ".[$EXTRAS]"

FROM python:3.11-slim
ARG EXTRAS
RUN case ",$EXTRAS," in *,ai,*|*,pdf,*) fonts="fonts-dejavu-core fonts-dejavu-extra fonts-symbola fonts-wqy-microhei";; esac \
    && apt-get update && apt-get install --yes --no-install-recommends tini $fonts && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --home-dir /data --create-home podium
COPY --from=build /opt/podium /opt/podium
# On this address a server starts only with PODIUM_AUTH_ENABLED, or with PODIUM_ALLOW_UNAUTHENTICATED.
ENV PATH=/opt/podium/bin:$PATH PODIUM_HOST=0.0.0.0 PODIUM_LOG_FORMAT=json
USER 10001
# Without PODIUM_DB, the SQLite file is here.
WORKDIR /data
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "import http.client as h, os, sys; c = h.HTTPConnection('127.0.0.1', int(os.getenv('PODIUM_PORT', 8080))); c.request('GET', '/health/ready'); sys.exit(c.getresponse().status != 200)"]
# The first process has to reap orphans. With -s, tini does so under `docker run --init` too.
ENTRYPOINT ["tini", "-s", "--", "podium"]
CMD ["serve"]
