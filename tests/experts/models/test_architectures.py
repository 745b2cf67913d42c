import pytest

from experts.models.embedded.architectures import require_loadable


def test_what_cannot_be_converted_is_refused_by_its_config():
    require_loadable({"architectures": ["LlamaForCausalLM"]})
    with pytest.raises(ValueError, match=r"MistralForCausalLM.*GGUF"):
        require_loadable({"architectures": ["MistralForCausalLM"]})
