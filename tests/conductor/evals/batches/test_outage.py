import json

from conductor.engine.resources import Resources
from sandbox import Execution, SandboxError
from tests.conductor.evals.batches.harness import asked, doubling, read_rows, times_asked, write_tasks
from tests.endpoint import call, error, final

BATCH = "batch t.jsonl --concurrency 2"


def verdicts(folder):
    return [row["verdict"] for row in read_rows(folder / "t.results.jsonl")]


def test_a_short_outage_costs_no_row(conductor, endpoint, folder):
    write_tasks(folder / "t.jsonl", 8)
    endpoint.replies = [doubling] * 4 + [error(503, "down")] * 6 + [doubling]
    result = conductor(BATCH)
    assert (result.status, verdicts(folder)) == (0, ["correct"] * 8)
    assert result.err.count("Waiting for up to 120 s") == 1


def test_a_long_outage_stops_the_batch_and_the_same_command_goes_on(conductor, endpoint, folder):
    write_tasks(folder / "t.jsonl", 30)
    endpoint.replies = [lambda body: doubling(body) if 0 <= asked(body) < 4 else error(503, "down")]
    result = conductor(f"{BATCH} --wait 1")
    assert (result.status, verdicts(folder)) == (3, ["correct"] * 4)
    assert times_asked(endpoint).total() in (5, 6)  # the second worker may be held back before it asks
    assert "--wait" in result.err
    endpoint.replies = [doubling]
    assert (conductor(BATCH).status, verdicts(folder)) == (0, ["correct"] * 30)


def test_no_call_is_paid_for_while_the_sandbox_is_down_nor_twice(conductor, endpoint, folder, monkeypatch):
    class Flaky:
        name, failures = "docker", 3

        def warm(self):
            pass

        async def run(self, code, **options):
            if self.failures:
                self.failures -= 1
                raise SandboxError("The engine is gone.")
            return Execution(status="ok", stdout="0\n", backend=self.name)

    async def sandbox(resources, flaky=Flaky()):  # noqa: B008
        return flaky

    monkeypatch.setattr(Resources, "sandbox", sandbox)
    write_tasks(folder / "t.jsonl", 1)
    endpoint.replies = [call("Python", "print(sum([0, 0]))"), final(0)]
    assert (conductor(f"{BATCH} --strategy python").status, verdicts(folder)) == (0, ["correct"])
    assert len(endpoint.requests) == 2


def test_a_key_in_a_task_is_not_in_the_results(conductor, endpoint, folder, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key := "sk-Zq81hWx77")
    (folder / "t.jsonl").write_text(json.dumps({"input": f"Use {key}: twice 2?", "target": 4, "notes": [key]}))
    conductor(BATCH)
    assert "1 done" in conductor(BATCH).err
    assert key not in (folder / "t.results.jsonl").read_text()
    assert (verdicts(folder), len(endpoint.requests)) == (["correct"], 1)
