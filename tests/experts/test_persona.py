import base64
import io

import pytest
from PIL import Image

from conductor import Conductor
from conductor.errors import InputError
from experts.models import ModelError
from experts.persona import Persona
from experts.testing import ScriptedModel, consult
from tests.endpoint import Endpoint, call, error, final
from tests.sandbox.fixtures import need

Image.new("RGB", (1, 1)).save(_drawn := io.BytesIO(), "PNG")
PNG = _drawn.getvalue()
PNG_URL = f"data:image/png;base64,{base64.b64encode(PNG).decode()}"


@pytest.fixture
def images(tmp_path):
    (tmp_path / "shots").mkdir()
    for name in ("a.png", "data.png", "shots/b.PNG", "notes.txt"):
        (tmp_path / name).write_bytes(PNG)
    return [tmp_path / name for name in ("a.png", "data.png", "shots", "notes.txt")]


@pytest.fixture
def declare(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_API_KEY", "the-main-key")

    def write(table):
        settings = f'self_check = false\nretries = 0\n[[personas]]\nname = "Specialist"\n{table}'
        (tmp_path / "conductor.toml").write_text(settings)
        monkeypatch.setenv("CONDUCTOR_CONFIG", "conductor.toml")

    return write


def solve(main, allowed=(), **options):
    with Conductor("large", main.url, allowed_experts=list(allowed)) as conductor:
        return conductor.solve("The secret task.", **options)


def shown(request):
    return [part["image_url"]["url"] for part in request["messages"][-1]["content"] if part["type"] == "image_url"]


def test_a_persona_sees_only_its_role_and_its_instruction():
    model = ScriptedModel("A verse.")
    assert consult(Persona("Poet"), "Write.", model=model).output == "A verse."
    ((system, user),) = model.requests
    assert (system.role, user.content) == ("system", "Write.")
    assert "Expert Poet" in system.content


def test_a_failure_of_the_main_model_ends_the_run():
    with pytest.raises(ModelError, match="down"):
        consult(Persona("Poet"), "Write.", model=ScriptedModel(ModelError("down")))


@pytest.mark.parametrize(
    ("instruction", "names"),
    [
        ("Compare <<image data.png>> with <<image a.png>> and <<image a.png>>", ["data.png", "a.png"]),
        ('<<Image: "./a.png">>', ["a.png"]),
        ("<<image shots/b.PNG>>, not a.png", ["b.PNG"]),
        ("<<image b.PNG>>", ["b.PNG"]),
        ("What is in data.png?", ["data.png"]),
        ("描述a.png的内容", ["a.png"]),
        ("Read notes.txt and a.png.bak", []),
    ],
)
def test_the_images_that_an_instruction_names_are_shown(images, instruction, names):
    model = ScriptedModel("A cat.")
    assert consult(Persona("Painter"), instruction, model=model, files=images).ok
    question = model.requests[0][-1]
    assert [path.name for path in question.images] == names
    assert "<<" not in question.content


@pytest.mark.parametrize("name", ["c.png", "notes.txt", "../elsewhere.png"])
def test_any_other_file_is_refused_with_the_images_there_are(images, name):
    reply = consult(Persona("Painter"), f"<<image {name}>>", model=ScriptedModel(), files=images)
    assert not reply.ok
    assert "The run's images: a.png, data.png, shots/b.PNG." in reply.output


def test_a_declared_persona_uses_the_main_model_unless_it_has_its_own(declare):
    declare('description = "Translates."\nprompt = "Translate to English for $5."')
    with Endpoint(call("Specialist", "Hallo"), "Hello", final("Hello")) as main:
        assert solve(main).answer == "Hello"
    assert "- Expert Specialist: Translates." in main.requests[0]["messages"][0]["content"]
    assert main.requests[1]["model"] == "large"
    assert [message["content"] for message in main.requests[1]["messages"]] == ["Translate to English for $5.", "Hallo"]


@pytest.mark.parametrize("key_line", ["", 'api_key_env = "SMALL_KEY"'])
def test_its_own_endpoint_never_gets_the_main_key(declare, monkeypatch, key_line):
    monkeypatch.setenv("SMALL_KEY", "the-small-key")
    with Endpoint(call("Specialist", "Hallo"), final("<<output>>")) as main, Endpoint("Hello") as own:
        declare(f'model = "small"\nbase_url = "{own.url}"\n{key_line}')
        run = solve(main)
    assert (run.answer, run.usage.by_expert["Specialist"].calls, own.requests[0]["model"]) == ("Hello", 1, "small")
    assert "secret task" not in str(own.requests)
    assert "the-main-key" not in str(own.headers)
    assert ("the-small-key" in str(own.headers)) == bool(key_line)


def test_the_run_goes_on_when_its_own_endpoint_fails(declare):
    with Endpoint(call("Specialist", "Hallo"), final("Hello")) as main, Endpoint(error(500, "on fire")) as own:
        declare(f'model = "small"\nbase_url = "{own.url}"')
        assert solve(main).status == "answered"
    assert "Expert Specialist is unavailable" in main.requests[1]["messages"][-1]["content"]


def test_a_mistyped_table_is_refused(declare):
    declare('promt = "Translate."')
    with pytest.raises(InputError, match=r"personas\.0\.promt"):
        Conductor()


def test_an_attached_image_reaches_a_vision_persona_and_not_the_conductor(declare, images):
    with (
        Endpoint(call("Specialist", "What is <<image a.png>>?"), final("<<output>>")) as main,
        Endpoint("A cat") as own,
    ):
        declare(f'model = "eyes"\nbase_url = "{own.url}"')
        assert solve(main, files=images).answer == "A cat"
    assert shown(own.requests[0]) == [PNG_URL]
    assert "base64" not in str(main.requests)


def test_a_figure_that_python_drew_reaches_it_too(declare, monkeypatch):
    need("local")
    monkeypatch.setenv("CONDUCTOR_SANDBOX", "local")
    draw = call("Python", f"open('plot.png', 'wb').write({PNG!r})")
    with (
        Endpoint(f"{draw}\n\n{call('Specialist', 'See plot.png')}", final("A line")) as main,
        Endpoint("A line") as own,
    ):
        declare(f'model = "eyes"\nbase_url = "{own.url}"')
        solve(main, allowed=["python"])
    assert shown(own.requests[0]) == [PNG_URL]


def test_a_model_that_takes_no_images_gets_a_clear_error(declare, images):
    declare("")
    refusal = error(400, "Invalid content type. image_url is only supported by certain models.")
    with Endpoint(call("Painter", "<<image a.png>>"), refusal, final("unknown")) as main:
        assert solve(main, files=images).status == "answered"
    told = main.requests[-1]["messages"][-1]["content"]
    assert "Expert Painter can't be shown a.png. large can't take images" in told
    assert "Declare a persona on a vision model" in told
