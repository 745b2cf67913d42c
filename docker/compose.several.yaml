# Two servers on one PostgreSQL, at ports 8000 and 8001. Either answers for any run. From the project's folder:
#   export CONDUCTOR_SERVICE__API_KEYS=$(openssl rand -hex 24) CONDUCTOR_MODEL=... OPENAI_API_KEY=...
#   export POSTGRES_PASSWORD=$(openssl rand -hex 24) DOCKER_GID=$(stat -c %g /var/run/docker.sock)
#   docker compose -f docker/compose.several.yaml up --build
# Keep POSTGRES_PASSWORD: the database takes it only at its first start. For workers too, add --scale worker=3.
#
# As in compose.yaml, each server and worker holds the engine's socket, AND SO IS ROOT ON THE ENGINE'S HOST.
name: metaconductor-several

x-conductor: &conductor
  image: metaconductor
  pull_policy: never # `one` builds it
  environment:
    CONDUCTOR_DATABASE_URL: postgresql://conductor@postgres/conductor
    PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    CONDUCTOR_FILES_URL: /files
    CONDUCTOR_SERVICE__API_KEYS: ${CONDUCTOR_SERVICE__API_KEYS:?set one or more keys, separated by commas}
    CONDUCTOR_MODEL: ${CONDUCTOR_MODEL:?name the model}
    CONDUCTOR_BASE_IMAGE:
    CONDUCTOR_IMAGE:
    OPENAI_API_KEY:
    OPENAI_BASE_URL:
  volumes:
    - files:/files
    - ${DOCKER_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock
  group_add:
    - ${DOCKER_GID:-0} # the socket's group; 0 suits Docker Desktop
  depends_on:
    postgres:
      condition: service_healthy
  read_only: true
  tmpfs:
    - /tmp
  cap_drop:
    - ALL
  security_opt:
    - no-new-privileges:true
  init: true
  restart: unless-stopped
  stop_grace_period: 40s # longer than drain_seconds

services:
  one:
    <<: *conductor
    build:
      context: ..
      dockerfile: docker/service/Dockerfile
      args:
        BASE_IMAGE: ${CONDUCTOR_BASE_IMAGE:-python:3.12-slim}
    ports:
      - 127.0.0.1:${FIRST_PORT:-8000}:8000 # for other machines, put a proxy with TLS in front of both

  two:
    <<: *conductor
    ports:
      - 127.0.0.1:${SECOND_PORT:-8001}:8000

  worker:
    <<: *conductor
    command: [worker]
    scale: 0
    healthcheck:
      disable: true # it listens to nothing

  postgres:
    image: ${POSTGRES_IMAGE:-postgres:17}
    environment:
      POSTGRES_USER: conductor
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, conductor]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  database:
  files:
