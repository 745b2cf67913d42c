import pytest

from conductor import InputError
from conductor.settings import load_settings


@pytest.fixture
def toml(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda text: (tmp_path / "conductor.toml").write_text(text, encoding="utf-8-sig")


def test_flags_then_variables_then_the_file(toml, monkeypatch):
    toml('model = "file"\nmax_rounds = 3\nstrategy = "cot"\n[limits]\ntimeout = 7\nmemory_mib = 200')
    monkeypatch.setenv("CONDUCTOR_MODEL", "variable")
    monkeypatch.setenv("CONDUCTOR_MAX_ROUNDS", "4")
    settings = load_settings(model="flag", max_rounds=None, limits={"timeout": 9})
    assert (settings.model, settings.max_rounds, settings.strategy) == ("flag", 4, "cot")
    assert (settings.limits.timeout, settings.limits.memory_mib) == (9, 200)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("modle = 'x'", "modle: there is none of that name"),
        ("max_rounds = 0", "max_rounds"),
        ("sandbox = 'none'", "'auto', 'docker', 'kubernetes', 'local' or 'restricted'"),
        ("base_url = 'localhost:11434'", "address such as"),
        ("base_url = 'http://localhost:port'", "base_url"),
        ("model = ", "conductor.toml"),
    ],
)
def test_a_bad_setting_is_named(toml, text, cause):
    toml(text)
    with pytest.raises(InputError, match=cause):
        load_settings()


def test_a_bad_openai_base_url_is_named(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "nonsense")
    with pytest.raises(InputError, match="base_url"):
        load_settings()


def test_the_default_model_is_embedded_unless_an_endpoint_is_set():
    assert load_settings().model_spec().name == "local:small"
    with pytest.raises(InputError, match="--model"):
        load_settings(base_url="http://127.0.0.1:1/v1").model_spec()
    with pytest.raises(InputError, match="OPENAI_API_KEY"):
        load_settings(model="gpt-4o").model_spec()


def test_the_key_is_never_shown_and_never_goes_to_a_personas_endpoint(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-main-secret")
    personas = [{"name": "A", "model": "a"}, {"name": "B", "model": "b", "base_url": "http://127.0.0.1:1/v1"}]
    settings = load_settings(model="m", personas=personas)
    assert [settings.model_spec(persona).api_key for persona in settings.personas] == ["sk-main-secret", ""]
    assert "sk-main-secret" not in repr(settings) + settings.model_dump_json() + repr(settings.model_spec())
