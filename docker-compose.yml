# A torc cluster on one machine. It needs two secrets, and has no default for either:
#
#   (umask 077; printf 'TORC_PASSWORD=%s\nTORC_DASHBOARD_TOKEN=%s\n' \
#       "$(openssl rand -hex 32)" "$(openssl rand -hex 32)" > .env)
#   docker compose up -d --wait --scale runner=4
#   docker compose exec -T dashboard torc create - < examples/yaml/labeled_jobs.yaml
#
# See docs/deployment.md.
name: torc

x-health-timing: &health-timing
  interval: 15s
  timeout: 10s
  retries: 4
  start_period: 30s

x-service: &service
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-broker-access: &broker-access
  TORC_API_URL: redis://broker:6379
  TORC_PASSWORD: ${TORC_PASSWORD:?set it in .env, as the top of docker-compose.yml shows}

x-torc: &torc
  <<: *service
  build:
    context: .
    dockerfile: deploy/Dockerfile
  user: "10001:10001"
  init: true
  environment: *broker-access
  volumes: ["work:/work"]
  depends_on:
    broker:
      condition: service_healthy
  healthcheck:
    <<: *health-timing
    test: [CMD, torc, ping]

x-runner: &runner
  <<: *torc
  # With `--workdir .` they run every workflow in /work, wherever it was created.
  # A runner offers what its container may use.
  cpus: ${RUNNER_CPUS:-1}
  mem_limit: ${RUNNER_MEMORY:-2g}
  stop_grace_period: 90s

services:
  broker:
    <<: *service
    image: redis:7.4
    user: redis
    command: [sh, /start-broker.sh]
    environment:
      REDISCLI_AUTH: ${TORC_PASSWORD:?set it in .env, as the top of docker-compose.yml shows}
    ports: ["127.0.0.1:${BROKER_PORT:-6379}:6379"]
    volumes: ["broker:/data", "./deploy/start-broker.sh:/start-broker.sh:ro"]
    healthcheck:
      <<: *health-timing
      test: [CMD, redis-cli, -e, -p, "6379", ping]

  runner:
    <<: *runner
    command: [torc, run, --persistent, --workdir, .]

  windows-gpu:
    <<: *runner
    command: [torc, run, --persistent, --workdir, ., --label, "windows,gpu"]

  license-server:
    <<: *runner
    command: [torc, run, --persistent, --workdir, ., --label, license-server]

  supervisor:
    <<: *torc
    command: [torc-supervisor]

  dashboard:
    <<: *torc
    command: [torc, dashboard, --host, 0.0.0.0, --port, "8090"]
    environment:
      <<: *broker-access
      TORC_DASHBOARD_TOKEN: &token ${TORC_DASHBOARD_TOKEN:?set it in .env, as the top of docker-compose.yml shows}
    ports: ["127.0.0.1:${DASHBOARD_PORT:-8090}:8090"]
    healthcheck:
      <<: *health-timing
      test:
        - CMD
        - python
        - -c
        - from urllib.request import urlopen; urlopen("http://127.0.0.1:8090/healthz")

  prometheus:
    <<: *service
    profiles: [monitoring]
    image: prom/prometheus:v3.5.0
    user: nobody
    secrets: [dashboard_token]
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"]
    volumes: ["prometheus:/prometheus", "./deploy/monitoring:/etc/prometheus:ro"]
    healthcheck:
      <<: *health-timing
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:9090/-/healthy"]

  grafana:
    <<: *service
    profiles: [monitoring]
    image: grafana/grafana:12.1.0
    user: "472"
    environment:
      GF_SECURITY_ADMIN_PASSWORD: *token
    ports: ["127.0.0.1:${GRAFANA_PORT:-3000}:3000"]
    volumes:
      - grafana:/var/lib/grafana
      - ./deploy/monitoring/grafana:/etc/grafana/provisioning:ro
    depends_on: [prometheus]
    healthcheck:
      <<: *health-timing
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:3000/api/health"]

secrets:
  dashboard_token:
    environment: TORC_DASHBOARD_TOKEN

volumes:
  broker:
  work:
  prometheus:
  grafana:
