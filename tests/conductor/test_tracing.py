from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from conductor.records.tracing import _resource
from experts.models import Completion
from tests.conductor.helpers import Solved
from tests.endpoint import call, final


def test_spans_are_off_by_default_and_nest_with_no_text(monkeypatch):
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)
    script = call("Poet", "PRIVATE"), Completion("PRIVATE", prompt_tokens=7, completion_tokens=2), final("PRIVATE")
    Solved(*script)
    assert exporter.get_finished_spans() == ()

    Solved(*script, tracing=True)
    first, poets, tool, last, run = spans = exporter.get_finished_spans()
    assert [span.name for span in (poets, tool, run)] == [
        "chat scripted",
        "execute_tool Poet",
        "invoke_agent conductor",
    ]
    assert [span.parent for span in (first, poets, tool, last)] == [run.context, tool.context, run.context, run.context]
    assert poets.attributes["gen_ai.usage.input_tokens"] == 7
    assert "PRIVATE" not in "".join(span.to_json() for span in spans)


def test_the_service_is_named_as_the_variables_say(monkeypatch):
    assert _resource().attributes["service.name"] == "metaconductor"
    monkeypatch.setenv("OTEL_SERVICE_NAME", "homework")
    assert _resource().attributes["service.name"] == "homework"
