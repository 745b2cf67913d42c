"""Runs the service image against the real engine, and shows that files go in and out. The model is scripted.

docker build -f docker/service/Dockerfile -t metaconductor .
python -m benchmarks.service_container [IMAGE]

Linux only: it uses the host's network, on loopback.
"""

import base64
import os
import random
import re
import sys
from pathlib import Path

import docker
import httpx2

from tests.conductor.server.harness import ALICE, bearer, follow_the_plan
from tests.endpoint import Endpoint

SOCKET = "/var/run/docker.sock"
TASK = "Python: print(open('out.bin', 'wb').write(open('in.bin', 'rb').read()[::-1]))"


def start(image, model_url):
    """Confined as in docker/compose.yaml."""
    return docker.from_env().containers.run(
        image,
        ["serve", "--host", "127.0.0.1", "--port", "0", "--model", "scripted", "--base-url", model_url],
        environment={
            "CONDUCTOR_SERVICE__API_KEYS": ALICE,
            **{name: os.environ.get(name, "") for name in ("CONDUCTOR_BASE_IMAGE", "CONDUCTOR_IMAGE")},
        },
        volumes=[f"{SOCKET}:{SOCKET}"],
        group_add=[Path(SOCKET).stat().st_gid],
        network_mode="host",
        read_only=True,
        tmpfs={"/tmp": ""},
        cap_drop=["ALL"],
        security_opt=["no-new-privileges"],
        detach=True,
    )


def round_trip(container):
    said = (re.search(rb"Serving at (\S+)", line) for line in container.logs(stream=True))
    if not (serving := next(filter(None, said), None)):
        raise SystemExit(container.logs().decode())
    content = random.randbytes(5 * 2**20)
    task = {"task": TASK, "files": [{"name": "in.bin", "base64": base64.b64encode(content).decode()}]}
    with httpx2.Client(base_url=serving[1].decode(), headers=bearer(ALICE), timeout=300) as http:
        run = http.post("/v1/runs?wait=true", json=task).raise_for_status().json()
        intact = http.get(f"/v1/runs/{run['id']}/files/out.bin").content == content[::-1]
    print(f"{run['status']} in the {run['backend']} sandbox; 5 MiB went in, and came out reversed: {intact}")
    container.stop(timeout=60)
    status = container.wait()["StatusCode"]
    print(f"Exit status after SIGTERM: {status}")
    return intact and status == 0


def main():
    with Endpoint(lambda body: follow_the_plan([message["content"] for message in body["messages"]])) as model:
        container = start(sys.argv[1] if sys.argv[1:] else "metaconductor", model.url)
        try:
            raise SystemExit(not round_trip(container))
        finally:
            container.remove(force=True, v=True)


if __name__ == "__main__":
    main()
