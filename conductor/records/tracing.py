"""OpenTelemetry spans in the GenAI conventions. They hold names, counts and times, never text."""

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import Span, SpanKind, StatusCode

from conductor.records import events
from conductor.records.journal import Listener


class Tracing:
    def __init__(self) -> None:
        """Use the application's provider, or else export as the `OTEL_*` variables say."""
        provider, self._own = trace.get_tracer_provider(), None
        if isinstance(provider, trace.ProxyTracerProvider):
            provider = self._own = TracerProvider(resource=_resource())
            provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        self._tracer = provider.get_tracer("metaconductor")

    def listener(self) -> Listener:
        return _RunSpans(self._tracer).record

    def close(self) -> None:
        if self._own:
            self._own.shutdown()


class _RunSpans:
    def __init__(self, tracer: trace.Tracer) -> None:
        self._tracer = tracer
        self._open: dict[str, Span] = {}

    def record(self, event: events.Event) -> None:
        match event:
            case events.RunStarted():
                span = self._open[""] = self._start("invoke_agent", "conductor", "", event.at)
                span.set_attributes({"gen_ai.agent.name": "conductor", "gen_ai.conversation.id": event.run_id})
            case events.ExpertCalled():
                span = self._open[event.step] = self._start("execute_tool", event.expert, "", event.at)
                span.set_attributes({"gen_ai.tool.name": event.expert, "gen_ai.tool.call.id": event.step})
            case events.ExpertReplied() if event.step in self._open:
                _end(self._open.pop(event.step), event.at, event.reply.ok)
            case events.ModelCalled():
                span = self._start("chat", event.model, event.step, event.at - event.seconds)
                provider = "llama.cpp" if event.model.partition(":")[0] == "local" else "openai"
                span.set_attributes({"gen_ai.provider.name": provider, "gen_ai.request.model": event.model})
                for name, count in (("input", event.spend.prompt_tokens), ("output", event.spend.completion_tokens)):
                    if count is not None:
                        span.set_attribute(f"gen_ai.usage.{name}_tokens", count)
                _end(span, event.at, not event.cut_off)
            case events.CodeExecuted():
                span = self._start("execute_tool", "sandbox", event.step, event.at - event.execution.seconds)
                span.set_attribute("gen_ai.tool.name", "sandbox")
                _end(span, event.at, event.execution.status == "ok")
            case events.RunFinished():
                run = event.run
                self._open[""].set_attributes(
                    {"conductor.status": run.status, "conductor.evidence": run.evidence or ""}
                )
                for step, span in reversed(self._open.items()):
                    _end(span, event.at, run.ok and not step)

    def _start(self, operation: str, subject: str, step: str, at: float) -> Span:
        parent = self._open.get(step.partition("/")[0]) or self._open.get("")
        return self._tracer.start_span(
            f"{operation} {subject}",
            context=trace.set_span_in_context(parent) if parent else None,
            kind=SpanKind.CLIENT if operation == "chat" else SpanKind.INTERNAL,
            attributes={"gen_ai.operation.name": operation},
            start_time=int(at * 1e9),
        )


def _resource() -> Resource:
    """Our name, unless the `OTEL_*` variables give one."""
    return Resource.create({"service.name": "metaconductor"}).merge(OTELResourceDetector().detect())


def _end(span: Span, at: float, ok: bool) -> None:
    if not ok:
        span.set_status(StatusCode.ERROR)
    span.end(int(at * 1e9))
