# One machine, one process per role. docs/operations.md says how to set the three secrets.
name: fourfold

x-settings: &settings
  FOURFOLD_NATS_URL: nats://fourfold:${NATS_PASSWORD:?set it to the output of openssl rand -hex 24}@nats:4222
  FOURFOLD_PROBE_PORT: "8400"
  FOURFOLD_TENANT_STORAGE_MB: ${FOURFOLD_TENANT_STORAGE_MB:-10000}
  OTEL_EXPORTER_OTLP_ENDPOINT:

x-model: &model
  FOURFOLD_MODEL:
  FOURFOLD_MODEL_API:
  FOURFOLD_MODEL_URL:
  FOURFOLD_MODEL_API_KEY:
  FOURFOLD_MODEL_WINDOW:
  FOURFOLD_MODEL_TIMEOUT:
  ANTHROPIC_API_KEY:

x-role: &role
  image: fourfold:0.2.0
  pull_policy: never
  environment: *settings
  depends_on:
    provision: {condition: service_completed_successfully}
  restart: unless-stopped
  stop_grace_period: 30s  # A role drains for up to 20 s.
  read_only: true
  tmpfs: [/tmp, "/data:uid=10001"]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8400/readyz', timeout=4)"]
    interval: 10s
    timeout: 5s
    start_period: 60s

services:
  nats:
    image: nats:2.15.1-alpine
    command: [--config, /etc/nats/nats.conf]
    environment:
      # NATS parses the value, so without the inner quotes a password such as 12e4 would be a number.
      NATS_PASSWORD: '"${NATS_PASSWORD:?set it to the output of openssl rand -hex 24}"'
    ports: ["127.0.0.1:4222:4222"]
    volumes: ["./nats.conf:/etc/nats/nats.conf:ro", "nats:/data"]
    restart: unless-stopped
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]
      interval: 2s
      start_period: 5m

  qdrant:
    image: qdrant/qdrant:v1.20.2
    environment:
      QDRANT__SERVICE__API_KEY: &qdrant-key ${QDRANT_API_KEY:?set it to the output of openssl rand -hex 24}
      QDRANT__TELEMETRY_DISABLED: "true"
    volumes: ["qdrant:/qdrant/storage"]
    restart: unless-stopped

  provision:
    <<: *role
    build: {context: .., dockerfile: deploy/Dockerfile}
    command: [provision]
    depends_on:
      nats: {condition: service_healthy}
    restart: "no"
    healthcheck: {disable: true}

  gateway:
    <<: *role
    command: [gateway]
    environment:
      <<: *settings
      FOURFOLD_API_KEYS: ${FOURFOLD_API_KEYS:?set it to tenant:key,tenant:key}
      FOURFOLD_OPENAI_UPSTREAM_URL:
      FOURFOLD_PROXY_POLICY:
    ports: ["127.0.0.1:8400:8400"]

  writer:
    <<: *role
    command: [worker, writer]

  selector:
    <<: *role
    command: [worker, selector]
    environment:
      <<: [*settings, *model]
      FOURFOLD_QDRANT_URL: http://qdrant:6333
      FOURFOLD_QDRANT_API_KEY: *qdrant-key
    depends_on:
      provision: {condition: service_completed_successfully}
      qdrant: {condition: service_started}

  compressor:
    <<: *role
    command: [worker, compressor]
    environment:
      <<: [*settings, *model]

  isolator:
    <<: *role
    command: [worker, isolator]
    environment:
      <<: [*settings, *model]

volumes:
  nats:
  qdrant:
