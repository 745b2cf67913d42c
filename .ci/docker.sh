# Sourced by .ci/run, as root on Debian, once the project is installed and `python` is its interpreter.
# Gives the tests a real Docker engine and the real sandbox image, with no image registry.
# shellcheck shell=bash

docker_answers() { docker info >/dev/null 2>&1; }

docker_install() {  # PROGRAM PACKAGE
    command -v "$1" >/dev/null && return
    apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$2" >/dev/null
}

docker_start() {
    docker_answers && return
    docker_install dockerd docker.io || return
    docker_answers && return
    # Jobs have no network, so the engine needs no bridge and no firewall rules.
    setsid dockerd --bridge=none --iptables=false --ip6tables=false --ip-forward=false \
        </dev/null >"${TMPDIR:-/tmp}/dockerd.log" 2>&1 &
    for _ in $(seq 60); do
        docker_answers && return
        sleep 1
    done
    tail -n 20 "${TMPDIR:-/tmp}/dockerd.log" >&2
    return 1
}

docker_make_base() {
    docker image inspect "$CONDUCTOR_BASE_IMAGE" >/dev/null 2>&1 && return
    docker_install mmdebstrap mmdebstrap || return
    local folder status=0
    folder=$(mktemp -d)
    mmdebstrap --quiet --variant=apt --include=python3,python3-pip bookworm "$folder/base.tar" </dev/null &&
        docker import "$folder/base.tar" "$CONDUCTOR_BASE_IMAGE" || status=$?
    rm -rf "$folder"
    return "$status"
}

docker_build_image() {
    "${PYTHON:-python}" - <<'PYTHON'
import asyncio, os
from sandbox import Options, open_sandbox
from sandbox.languages import languages

async def main():
    sandbox = await open_sandbox(Options(sandbox="docker", base_image=os.environ["CONDUCTOR_BASE_IMAGE"]), print)
    try:
        execution = await sandbox.run("import matplotlib, numpy, pandas, pytest, scipy, sympy")
        await asyncio.gather(*(sandbox.run("", language=each.name) for each in languages()))
    finally:
        await sandbox.aclose()
    assert execution.status == "ok", execution.stderr

asyncio.run(main())
PYTHON
}

if docker_start; then
    export CONDUCTOR_BASE_IMAGE="${CONDUCTOR_BASE_IMAGE:-metaconductor-base:bookworm}" REQUIRE_DOCKER=1
    docker_make_base || return
    docker_build_image || return
else
    printf '%s\n' '' '########################################################################' \
        '## NO DOCKER ENGINE COULD START. EVERY CONTAINER TEST WILL BE SKIPPED. ##' \
        '########################################################################' '' >&2
fi
