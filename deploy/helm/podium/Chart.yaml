apiVersion: v2
name: podium
description: A workflow orchestration engine that runs Conductor's definitions. You provide Postgres.
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
