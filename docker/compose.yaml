# From the project's folder:
#   export CONDUCTOR_SERVICE__API_KEYS=$(openssl rand -hex 24) CONDUCTOR_MODEL=... OPENAI_API_KEY=...
#   export DOCKER_GID=$(stat -c %g /var/run/docker.sock)
#   docker compose -f docker/compose.yaml up --build
#
# The service starts each sandbox through the engine's socket. WHOEVER HOLDS THAT SOCKET IS ROOT ON THE ENGINE'S HOST.
# Model-written code never gets it, but a fault in the service or in a plugin would. Where that matters, give the
# service a rootless engine or a machine of its own: see docs/service.md.
name: metaconductor

services:
  conductor:
    build:
      context: ..
      dockerfile: docker/service/Dockerfile
      args:
        BASE_IMAGE: ${CONDUCTOR_BASE_IMAGE:-python:3.12-slim}
    image: metaconductor
    environment:
      CONDUCTOR_SERVICE__API_KEYS: ${CONDUCTOR_SERVICE__API_KEYS:?set one or more keys, separated by commas}
      CONDUCTOR_MODEL: ${CONDUCTOR_MODEL:?name the model}
      CONDUCTOR_BASE_IMAGE:
      CONDUCTOR_IMAGE:
      OPENAI_API_KEY:
      OPENAI_BASE_URL:
    ports:
      - 127.0.0.1:8000:8000 # for other machines, put a proxy with TLS in front
    volumes:
      - data:/data
      - ${DOCKER_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock
    group_add:
      - ${DOCKER_GID:-0} # the socket's group; 0 suits Docker Desktop
    read_only: true
    tmpfs:
      - /tmp
    cap_drop:
      - ALL
    security_opt:
      - no-new-privileges:true
    init: true
    restart: unless-stopped
    stop_grace_period: 35s # longer than drain_seconds

volumes:
  data:
