import pytest

from experts.models.embedded.architectures import require_loadable


def test_without_the_second_runtime_only_its_models_are_refused_and_before_a_download(monkeypatch):
    monkeypatch.setattr("experts.models.embedded.architectures.find_spec", lambda name: None)
    require_loadable({"architectures": ["LlamaForCausalLM"]})
    with pytest.raises(ValueError, match=r"mistralrs.*Intel Macs.*GGUF"):
        require_loadable({"architectures": ["MistralForCausalLM"]})
