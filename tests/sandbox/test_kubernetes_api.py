"""The `kubernetes` back end, as far as it can be tested with no cluster."""

import asyncio
import socket
import subprocess
import sys
from contextlib import aclosing, closing
from pathlib import Path

import pytest
import yaml

from conductor.trust.harmless import needing_trust
from sandbox import Limits, Options, SandboxError, clean, diagnose, open_sandbox
from sandbox.backends.kubernetes import lease, manifests, status
from sandbox.backends.kubernetes.cluster import Cluster
from sandbox.owner import LABEL, owner
from sandbox.protocol import KubernetesOptions
from tests.conductor.helpers import conductor
from tests.sandbox.api_server import TOKEN, ApiServer
from tests.sandbox.helpers import eventually

pytestmark = pytest.mark.anyio
OPTIONS = Options(sandbox="kubernetes", image="ours:1")
SHAPE = manifests.Shape(256, 32, 0.5, 8)


def in_state(**state):
    return {"containerStatuses": [{"name": manifests.CONTAINER, "state": state}]}


NO_IMAGE = in_state(waiting={"reason": "ErrImagePull", "message": "not found"})


@pytest.fixture
def kubeconfig(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    return tmp_path / "kubeconfig"


@pytest.fixture
def api(kubeconfig, monkeypatch):
    monkeypatch.setattr(lease, "_RENEW_SECONDS", 0.05)
    monkeypatch.setattr("sandbox.backends.kubernetes.cluster._PAUSES", (0.01, 0.01))
    with ApiServer() as server:
        kubeconfig.write_text(server.kubeconfig())
        yield server
        server.shutdown()


async def failure(options=OPTIONS):
    with pytest.raises(SandboxError) as caught:
        async with aclosing(await open_sandbox(options)) as sandbox:
            await sandbox.run("1")
    assert TOKEN not in str(caught.value)
    return str(caught.value)


async def test_a_pod_is_confined_limited_and_owned(api):
    api.pod_status = NO_IMAGE
    limits, wishes = Limits(memory_mib=100, cpus=0.5, disk_mib=32), KubernetesOptions(deadline_seconds=99)
    await failure(OPTIONS.model_copy(update={"runtime": "gvisor", "limits": limits, "kubernetes": wishes}))
    job, pod = api.created
    spec, (container,) = pod["spec"], pod["spec"]["containers"]
    assert [each["uid"] for each in pod["metadata"]["ownerReferences"]] == [job["metadata"]["uid"]]
    assert (job["spec"]["parallelism"], job["spec"]["ttlSecondsAfterFinished"]) == (0, 0)
    assert (spec["runtimeClassName"], spec["activeDeadlineSeconds"]) == ("gvisor", 99)
    assert spec["automountServiceAccountToken"] is container["securityContext"]["allowPrivilegeEscalation"] is False
    assert container["resources"] == {
        "limits": {"cpu": "500m", "memory": "100Mi"},
        "requests": {"cpu": "20m", "memory": "100Mi"},
    }
    assert [each["emptyDir"] for each in spec["volumes"]] == [{"medium": "Memory", "sizeLimit": "32Mi"}] * 2


def test_each_pod_has_a_user_of_its_own():
    containers = [manifests.pod(OPTIONS, SHAPE, [], {})["spec"]["containers"][0] for _ in range(5)]
    assert len({each["securityContext"]["runAsUser"] for each in containers}) == 5


def test_the_role_grants_what_is_needed_and_no_more():
    documents = yaml.safe_load_all((Path(__file__).parents[2] / "docker/kubernetes/base/sandboxes.yaml").read_text())
    (role,) = (each for each in documents if each["kind"] == "Role")
    assert {
        (*rule["apiGroups"], *rule["resources"]): tuple(rule["verbs"]) for rule in role["rules"]
    } == manifests.RIGHTS


@pytest.mark.parametrize(
    ("pod_status", "cause"),
    [
        (NO_IMAGE, "can't get the image ours:1 (ErrImagePull: not found)"),
        (in_state(terminated={"reason": "StartError", "exitCode": 128}), "ours:1 has a python3"),
        ({"phase": "Failed", "reason": "OutOfmemory", "message": "Node is full"}, "Node is full"),
        ({"conditions": [{"type": "PodScheduled", "status": "False", "message": "0/3 nodes"}]}, "in 1 s (0/3 nodes)"),
    ],
)
async def test_a_pod_that_does_not_start_says_why_and_leaves_nothing(api, pod_status, cause):
    api.pod_status = pod_status
    assert cause in await failure(OPTIONS.model_copy(update={"kubernetes": KubernetesOptions(start_seconds=1)}))
    assert api.created and api.objects == {"pods": {}, "jobs": {}}


@pytest.mark.parametrize(
    ("request_", "said", "cause"),
    [
        (("POST", "pods"), 'User "u" cannot create resource "pods"', "Give it the Role"),
        (("POST", "pods"), "exceeded quota: team", "create a pod (403): exceeded quota: team."),
        (("POST", "jobs"), 'User "u" cannot create resource "jobs"', "the pods' owner"),
        (("GET", "exec"), 'User "u" cannot get resource "pods/exec"', "connect to a pod (403): User"),
    ],
)
async def test_a_refusal_names_its_cause_and_leaves_nothing(api, request_, said, cause):
    api.pod_status, api.refusals = in_state(running={}), {request_: [(403, said)]}
    assert cause in await failure()
    assert api.objects == {"pods": {}, "jobs": {}}


async def test_a_busy_server_is_asked_again(api):
    api.pod_status, api.refusals = NO_IMAGE, {("POST", "pods"): [(429, "slow down"), (409, "quota clash")]}
    assert "can't get the image" in await failure()


async def test_what_is_missing_or_wrong_in_the_set_up_is_named(api, kubeconfig, monkeypatch):
    assert "`conductor image NAME`" in await failure(Options(sandbox="kubernetes"))
    assert "elsewhere" in await failure(
        OPTIONS.model_copy(update={"kubernetes": KubernetesOptions(context="elsewhere")})
    )
    kubeconfig.write_text(api.kubeconfig("expired"))
    assert "(401): Unauthorized. Check the credentials" in await failure()
    kubeconfig.write_text(f"users: [token: {TOKEN}: : ]]")
    assert "malformed" in await failure()
    kubeconfig.unlink()
    assert "Set KUBECONFIG" in await failure()
    monkeypatch.setitem(sys.modules, "kubernetes.client.rest", None)
    assert "[kubernetes]" in await failure()


async def test_after_an_outage_its_pod_is_removed_and_the_next_is_asked_for(api):
    async with aclosing(await open_sandbox(OPTIONS)) as sandbox:
        api.goes_down_after_a_pod = True
        with pytest.raises(SandboxError, match=f"cluster at http://127.0.0.1:{api.server_port} could not be asked"):
            await sandbox.run("1")
        assert api.objects["pods"]
        api.is_down = api.goes_down_after_a_pod = False
        await eventually(lambda: not api.objects["pods"])
        api.pod_status = NO_IMAGE
        with pytest.raises(SandboxError, match="can't get the image"):
            await sandbox.run("1")


async def test_closing_does_not_wait_for_pods_that_have_no_node(api):
    sandbox = await open_sandbox(OPTIONS.model_copy(update={"kubernetes": KubernetesOptions(start_seconds=10**6)}))
    sandbox.warm()
    await eventually(lambda: len(api.objects["pods"]) == 2)
    await asyncio.wait_for(sandbox.aclose(), 90)
    assert api.objects == {"pods": {}, "jobs": {}}


@pytest.mark.parametrize("is_gone", [True, False])
async def test_the_owners_deadline_is_put_off_and_one_that_ran_out_is_replaced(api, is_gone):
    def owner_of_a_new_pod():
        held.adopt(pod := manifests.pod(OPTIONS, SHAPE, [], {}))
        return pod["metadata"]["ownerReferences"][0]["name"]

    with closing(Cluster(OPTIONS.kubernetes)) as cluster:
        held, jobs = lease.Lease(cluster), api.objects["jobs"]
        first = owner_of_a_new_pod()
        await eventually(lambda: jobs[first]["spec"]["activeDeadlineSeconds"] > lease._SECONDS)
        assert owner_of_a_new_pod() == first
        jobs.pop(first) if is_gone else jobs[first].update(
            status={"conditions": [{"type": "Failed", "status": "True"}]}
        )
        await eventually(lambda: owner_of_a_new_pod() != first)
        held.end()
    assert set(jobs) <= {first}


@pytest.mark.parametrize(
    ("state", "verdict"),
    [
        ({"running": {}}, None),
        ({"terminated": {"exitCode": 137, "reason": "OOMKilled"}}, True),
        ({"terminated": {"exitCode": 137, "reason": "Error"}}, True),
        ({"terminated": {"exitCode": 0, "reason": "OOMKilled"}}, False),  # a child was, and later the connection broke
        ({"terminated": {"exitCode": 0, "reason": "Completed"}}, False),
    ],
)
def test_a_memory_kill_is_told_from_a_lost_connection(state, verdict):
    assert status.ran_out_of_memory({"status": in_state(**state)}) is verdict


async def test_doctor_names_missing_rights_and_a_cluster_that_is_down(api):
    api.denied_verbs = {"watch", "patch"}
    cluster, rights = await diagnose(OPTIONS)
    assert cluster.ok and "v1.34.0" in cluster.detail
    assert not rights.ok and rights.detail == "in team, this account can't watch pods, patch jobs"
    api.is_down = True
    assert [(each.what, each.ok) for each in await diagnose(OPTIONS)] == [("cluster", False)]


async def test_clean_spares_what_is_alive_or_elsewhere(api, monkeypatch):
    monkeypatch.setattr("sandbox.doctor.owned_folders", dict)
    monkeypatch.setattr("sandbox.doctor.remove_orphans", lambda engine: 0)
    (ended := subprocess.Popen(["true"])).wait()
    for name, whose in {"dead": owner(ended.pid), "alive": owner(), "elsewhere": "0123456789ab-1"}.items():
        for objects in api.objects.values():
            objects[name] = {"metadata": {"name": name, "labels": {LABEL: whose}}}
    assert await clean(OPTIONS) == 2
    assert set(api.objects["pods"]) == set(api.objects["jobs"]) == {"alive", "elsewhere"}


@pytest.mark.skipif(sys.platform != "linux", reason="seccomp is Linux's")
def test_the_filter_leaves_only_unix_sockets():
    code = """
import ctypes, socket, subprocess, sys
from sandbox.worker.no_network import close_network
socket.create_connection(("127.0.0.1", sys.argv[1])).close()
close_network()
for family in (socket.AF_INET, socket.AF_INET6, socket.AF_NETLINK, socket.AF_VSOCK, socket.AF_UNIX):
    for make in (socket.socket, socket.socketpair):
        try:
            make(family, socket.SOCK_DGRAM)
        except PermissionError:
            continue
        print(family.name)
print(ctypes.CDLL(None, use_errno=True).syscall(425, 1, bytes(120)), ctypes.get_errno())  # io_uring_setup
subprocess.run([sys.executable, "-c", f"import socket; socket.create_connection(('127.0.0.1', {sys.argv[1]}))"])
"""
    with socket.create_server(("127.0.0.1", 0)) as server:
        command = [sys.executable, "-c", code, str(server.getsockname()[1])]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["AF_UNIX", "AF_UNIX", "-1", "13"]
    assert done.stderr.endswith("PermissionError: [Errno 13] Permission denied\n")


def test_a_found_file_cannot_choose_the_cluster():
    values = {"sandbox": "kubernetes", "kubernetes": {"context": "production", "namespace": "kube-system"}}
    assert set(needing_trust(values)) == {("sandbox",), ("kubernetes", "context"), ("kubernetes", "namespace")}


def test_the_image_command_refuses_an_unknown_language():
    done = conductor("image", "ours:1", "--language", "cobol")
    assert done.returncode == 2 and "no language named 'cobol'" in done.stderr


@pytest.mark.docker
def test_the_image_command_names_the_sandbox_image(docker_options):
    import docker

    from sandbox.backends.docker.image import image_name

    name = f"localhost:5000/metaconductor-test:{owner()}"
    done = conductor("image", name)
    assert (done.returncode, done.stdout) == (0, f"{name}\n"), done.stderr
    with closing(docker.from_env()) as client:
        try:
            assert client.images.get(name) == client.images.get(
                image_name(docker_options.model_copy(update={"image": None}))
            )
        finally:
            client.images.remove(name)
