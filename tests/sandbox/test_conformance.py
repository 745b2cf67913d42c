import pytest

from sandbox import Execution, SandboxError
from sandbox.conformance import CASES, check_case, check_sandbox
from tests.sandbox.helpers import BACKENDS, KUBERNETES, held, opened

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("backend", [*BACKENDS, KUBERNETES])
async def test_each_back_end_passes_all_but_its_declared_exceptions(backend, monkeypatch):
    monkeypatch.setattr("sandbox.pool._PRELOAD", ["numpy"])  # sympy is pure Python, and would double each case's time
    before = held(backend)
    async with opened(backend) as sandbox:
        sandbox.warm()
        findings = [finding async for finding in check_sandbox(sandbox)]
    assert [finding for finding in findings if finding.outcome == "failed"] == []
    assert [finding.name for finding in findings] == [case.name for case in CASES]
    excepted = {finding.name for finding in findings if finding.outcome == "declared exception"}
    assert excepted == {case.name for case in CASES if backend in case.exceptions}
    assert held(backend) <= before


class Wrong:
    name = "restricted"

    async def run(self, code, **_):
        return Execution(status="ok", stdout="allowed\n", backend=self.name)

    def interpreter(self, workspace, **_):
        return self

    async def aclose(self):
        pass


class Broken(Wrong):
    async def run(self, code, **_):
        raise SandboxError("no engine")


async def test_no_case_passes_on_a_wrong_result():
    assert "passed" not in {finding.outcome async for finding in check_sandbox(Wrong())}


async def test_a_broken_sandbox_is_a_failure_even_where_an_exception_is_declared():
    finding = await check_case(Broken(), next(case for case in CASES if "restricted" in case.exceptions))
    assert (finding.outcome, finding.detail) == ("failed", "no engine")
