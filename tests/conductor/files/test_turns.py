"""A follow-up finds the files and variables as one Python process in the user's folder would."""

import asyncio
import json
import subprocess
import sys
import zipfile
from itertools import count

import pytest

from conductor import Conductor
from conductor.records.store import RunStore
from experts.models import ContextOverflowError
from experts.testing import ScriptedModel
from tests.conductor.files.helpers import apply, notices, printing, turn, write
from tests.conductor.helpers import Solved, conductor
from tests.conductor.server.harness import events_in, serving, until
from tests.endpoint import Endpoint, call, final
from tests.sandbox.helpers import held

SUM = "print(sum(map(int, open('d.txt'))))"
APPEND = "with open('d.txt', 'a') as file: file.write('4\\n')"


@pytest.fixture
def data(tmp_path):
    return write(tmp_path, {"d.txt": "1\n2\n3\n"}) / "d.txt"


@pytest.mark.parametrize("how", ["attached", "edited"])
def test_the_user_s_newer_file_wins_in_every_attempt(data, tmp_path, how):
    first = turn(APPEND, files=[data])
    newer = write(tmp_path / "new" if how == "attached" else tmp_path, {"d.txt": "100\n200\n"}) / "d.txt"
    options = {"follows": first.run.id, "files": [newer] * (how == "attached")}
    second = Solved(printing(SUM), options=options, attempts=2)
    assert (second.run.answer, second.run.evidence, second.run.agreement.agreeing) == ("300", "computed", 2)
    assert "| 100" in second.told(0) and "changed these files since the last answer: d.txt" in second.told(0)
    assert "replaces the one that an earlier turn made of: d.txt" in notices(second)


def test_a_file_that_the_user_left_alone_stays_as_the_last_turn_left_it(data):
    second = turn(SUM, turn(APPEND, files=[data]))
    assert (second.run.answer, notices(second), data.read_text()) == ("10", "", "1\n2\n3\n")


def test_a_link_that_was_named_is_followed_anew(data, tmp_path):
    (link := write(tmp_path, {"next.txt": "50\n", "in/x": ""}) / "in" / "d.txt").symlink_to(data)
    first = turn(SUM, files=[link])
    link.unlink()
    link.symlink_to(tmp_path / "next.txt")
    assert turn(SUM, first).run.answer == "50"


def test_a_variable_keeps_the_value_that_it_had_from_the_older_file(tmp_path):
    write(tmp_path, {"sales.csv": "100\n35\n", "new/sales.csv": "1000\n"})
    total = "sum(map(int, open('sales.csv')))"
    first = turn(f"total = {total}\nprint(total)", files=[tmp_path / "sales.csv"])
    second = turn(f"print({total} - total)", first, files=[tmp_path / "new/sales.csv"])
    assert (second.run.answer, second.run.evidence) == ("865", "computed")

    (tmp_path / "new/sales.csv").unlink()
    conductor("runs", "delete", first.run.id)
    again = conductor("runs", "rerun", second.run.id)
    assert (again.returncode, again.stdout) == (0, "865\n")
    conductor("runs", "export", second.run.id, "--out", tmp_path / "out")
    (notebook,) = tmp_path.glob("out/*/*.ipynb")
    cells = [cell["source"] for cell in json.loads(notebook.read_text())["cells"] if cell["cell_type"] == "code"]
    ran = subprocess.run([sys.executable, "-c", "\n".join(cells)], cwd=notebook.parent, capture_output=True, text=True)
    assert ran.stdout.split() == ["135", "865"], ran.stderr


def test_what_was_applied_is_not_done_again(tmp_path):
    pytest.importorskip("pandas")
    write(tmp_path, {"p.csv": "price\n100\n200\n"})
    double = "import pandas as pd\ndf = pd.read_csv('p.csv')\ndf.price *= 2\ndf.to_csv('p.csv', index=False)"
    first = turn(double, files=[tmp_path / "p.csv"])
    assert apply(first).returncode == 0
    second = turn("print(df.price.sum(), pd.read_csv('p.csv').price.sum())", first)
    assert (second.run.answer, second.run.diff, second.run.total_diff, notices(second)) == ("600 600", None, None, "")


def test_what_came_by_chance_keeps_its_value_and_no_step_runs_again():
    code = "import random, secrets, time\n"
    code += "x = list({str(n) for n in range(30)}), secrets.token_hex(), time.time(), random.random()"
    first = turn(f"{code}\nprint('ran', file=open('log', 'a'), flush=True)\nprint(x)")
    second = turn("print(x)", first)
    assert (second.run.answer, notices(second), second.run.files) == (first.run.answer, "", [])
    assert len(second.of("code_executed")) == 1


def test_the_current_folder_lasts(tmp_path):
    write(tmp_path, {"a.txt": "top"})
    code = "import os\nos.mkdir('res'); os.chdir('res')\nwith open('a.txt', 'w') as file: file.write('inner')"
    assert turn("print(open('a.txt').read())", turn(code, files=[tmp_path / "a.txt"])).run.answer == "inner"


def test_what_cannot_be_kept_is_told_to_the_model_and_the_user():
    second = turn("print(x, 'rows' in globals())", turn("x = 6 * 7\nrows = (n for n in range(x))"))
    assert second.run.answer.startswith("42 False")
    assert "are gone: rows (" in second.told(0) and "are gone: rows (" in notices(second)


def test_a_chat_keeps_even_that_and_leaves_no_process():
    steps = ["rows = (n for n in range(5, 9))\nprint(next(rows))", "print(next(rows))"]
    with Endpoint(*(reply for code in steps for reply in (call("Python", code), final("<<output>>")))) as endpoint:
        done = conductor("chat", "--model", "m", "--base-url", endpoint.url, "--no-self-check", input="One\nTwo\n")
    assert done.stdout.split() == ["5", "6"], done.stderr
    assert not held("local")


@pytest.mark.anyio
async def test_so_does_a_server_and_a_second_follow_up_starts_from_the_same_values():
    async with serving() as served:
        first = await served.solve("Python: seen = [6 * 7]; rows = (n for n in seen); print(len(seen))")
        one = await served.solve("Python: seen.append(1); print(next(rows), seen)", follows=first["id"])
        other = await served.solve("Python: seen.append(2); print(seen)", follows=first["id"])
    assert (one["answer"], other["answer"].split("\n")[0]) == ("42 [42, 1]", "[42, 2]")


def test_deleting_the_earlier_turn_meanwhile_changes_nothing(tmp_path, home):
    write(tmp_path, {"d.txt": "1\n2\n-999\n"})
    first = turn("one = 1\nwith open('d.txt', 'w') as file: file.write('1\\n2\\n')", files=[tmp_path / "d.txt"])
    answer = printing("print(one * sum(map(int, open('d.txt'))))")

    def deleting(messages):
        if len(RunStore(home).summaries(search=first.run.id)):
            RunStore(home).delete(first.run.id)
        return answer(messages)

    run = Solved(deleting, options={"follows": first.run.id}, attempts=3).run
    assert (run.answer, run.agreement.agreeing) == ("3", run.agreement.attempts)
    assert [each.id for each in RunStore(home).summaries()] == [run.id]


@pytest.mark.anyio
async def test_a_queued_follow_up_outlives_the_earlier_turn():
    async with serving(service={"max_runs": 1}) as served:
        clean = "Python: one = 1; print(open('d.txt', 'w').write('1 2'))"
        first = await served.solve(clean, files=[{"name": "d.txt", "text": "1 2 -999"}])
        await served.start("hold")
        await until(lambda: served.model.holding)
        queued = await served.start(
            "Python: print(one * sum(map(int, open('d.txt').read().split())))", follows=first["id"]
        )
        assert (await served.http.delete(f"/v1/runs/{first['id']}")).is_success
        served.model.release.set()
        assert events_in((await served.http.get(f"/v1/runs/{queued['id']}/events")).text)[-1]["run"]["answer"] == "3"


@pytest.mark.anyio
async def test_in_a_race_with_a_delete_a_follow_up_is_right_or_refused():
    async with serving() as served:
        for _ in range(4):
            first = await served.solve(
                "Python: print(open('d.txt', 'w').write('3'))", files=[{"name": "d.txt", "text": "9"}]
            )
            task = {"task": "Python: print(open('d.txt').read())", "follows": first["id"]}
            asking = served.http.post("/v1/runs?wait=true", json=task)
            reply, _ = await asyncio.gather(asking, served.http.delete(f"/v1/runs/{first['id']}"))
            assert reply.status_code == 404 or reply.json()["answer"] == "3", reply.text
            assert reply.json()


def test_a_turn_s_diff_is_its_own(data):
    first = turn(APPEND, files=[data])
    idle = turn(SUM, first)
    assert (idle.run.diff, idle.run.total_diff) == (None, first.run.diff)
    more = turn(APPEND.replace("4", "5"), idle).run
    assert ("+4" in more.diff, "+5" in more.diff, "+4\n+5" in more.total_diff) == (False, True, True)


def test_the_model_sees_the_working_that_the_user_saw():
    proof = "Step 1. Take n odd.\nStep 2. Then n = 2k + 1.\nStep 3. Square it.\nStep 4. It is odd."
    first = Solved(f"{proof}\nFinal answer: odd")
    assert proof in Solved(final("So."), task="Explain step 2", options={"follows": first.run.id}).told(0)


def test_an_archive_that_is_left_open_is_whole(tmp_path):
    run = turn("import zipfile\nz = zipfile.ZipFile('a.zip', 'w')\nz.writestr('n', 'text')", out=tmp_path).run
    assert zipfile.ZipFile(run.saved["a.zip"]).read("n") == b"text"


def test_the_model_hears_that_a_file_outside_the_folder_is_not_returned():
    done = turn("import tempfile\nwith open(tempfile.gettempdir() + '/report.csv', 'w') as file: file.write('1')")
    assert "report.csv" in done.of("expert_replied")[0].reply.output and done.run.files == []


@pytest.mark.anyio
async def test_an_outvoted_attempt_s_figure_can_still_be_fetched():
    numbers = count(1)

    def draws(messages):
        if len(messages) > 2:
            return final("<<output>>")
        return call("Python", "open('f.png', 'w').write('{0}')\nprint({0} + 0)".format(next(numbers)))

    model = ScriptedModel(draws)
    async with serving(model, service={"max_runs": 1}) as served:
        # With a check, attempts come one at a time.
        run = await served.solve("Draw.", attempts=2, check="def check(answer): return answer == '2'")
        events = events_in((await served.http.get(f"/v1/runs/{run['id']}/events")).text)
        versions = [each["execution"]["versions"]["f.png"] for each in events if each["type"] == "code_executed"]
        fetched = [await served.http.get(f"/v1/page/runs/{run['id']}/versions/{version}") for version in versions]
        assert [reply.text for reply in fetched] == ["1", "2"]
        assert (await served.http.get(f"/v1/runs/{run['id']}/files/f.png")).text == "2"
        other = await served.solve("Draw.")
        assert (await served.http.get(f"/v1/page/runs/{other['id']}/versions/{versions[0]}")).status_code == 404


@pytest.mark.parametrize("strategy", ["conductor", "standard"])
def test_earlier_turns_give_way_to_a_small_context(strategy):
    def small(messages):
        fits = sum(len(message.content) for message in messages[-1:]) < 3000
        return final("word " * 300) if fits else ContextOverflowError("The context is too small.")

    with Conductor(ScriptedModel(small), strategy=strategy, sandbox="local", pool_size=0, self_check=False) as solver:
        runs = [solver.solve("Go on.")]
        for _ in range(5):
            runs.append(solver.solve("Go on.", follows=runs[-1].id))
    assert all(run.ok for run in runs)
