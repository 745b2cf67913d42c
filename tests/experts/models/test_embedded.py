import json

import pytest

from experts.models.embedded import is_installed
from tests.conductor.helpers import conductor
from tests.endpoint import Endpoint

pytestmark = [pytest.mark.embedded, pytest.mark.skipif(not is_installed(), reason="needs the `local` extra")]


def solve_with_tiny(*arguments):
    done = conductor("solve", *arguments, "--model", "local:tiny", "--json", env={"OMP_NUM_THREADS": "1"})
    run = json.loads(done.stdout)
    if "Can't get the model" in done.stderr and "Download" not in done.stderr and "Loading" not in done.stderr:
        pytest.skip(run["reason"])
    return run


def test_the_tiny_model_multiplies_large_numbers_by_calling_the_calculator():
    run = solve_with_tiny("What is 86753091234 * 55512129876?")
    assert (run["answer"], run["evidence"]) == (str(86753091234 * 55512129876), "computed")
    assert run["experts"] == ["Calculator"]


def test_a_model_that_cannot_be_had_names_the_cause_and_the_alternatives(tmp_path):
    empty = conductor("solve", "task", "--model", f"local:{tmp_path}")
    assert (empty.returncode, "no .safetensors" in empty.stderr) == (3, True)
    with Endpoint() as not_a_hub:
        hub = {"HF_ENDPOINT": not_a_hub.url, "HF_HOME": str(tmp_path)}
        refused = conductor("solve", "task", "--model", "local:some/model", env=hub)
    assert refused.returncode == 3
    assert all(text in refused.stderr for text in ("some/model", "501", "local:tiny", "--base-url"))


def test_a_task_past_the_context_names_the_cause():
    run = solve_with_tiny("word " * 9000, "--strategy", "standard")
    assert (run["status"], "too long for the context" in run["reason"]) == ("exhausted", True)
