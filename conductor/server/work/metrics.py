"""Prometheus metrics. No label holds a key, an owner, or text that a client or a model chose."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from conductor.records import events
from conductor.server.work.admission import Admission

_SECONDS = (0.1, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600)


class Metrics:
    def __init__(self, admission: Admission) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        Gauge("conductor_running", "Work going on.", registry=registry).set_function(lambda: admission.running)
        Gauge("conductor_queued", "Work waiting its turn.", registry=registry).set_function(lambda: admission.queued)
        self.requests = Counter("conductor_http_requests", "Responses.", ["route", "status"], registry=registry)
        self._runs = Counter("conductor_runs", "Ended runs.", ["strategy", "status", "evidence"], registry=registry)
        self._seconds = Histogram("conductor_run_seconds", "A run's length.", buckets=_SECONDS, registry=registry)
        self._calls = Counter("conductor_model_calls", "Model calls.", registry=registry)
        self._tokens = Counter("conductor_tokens", "Tokens, where reported.", ["kind"], registry=registry)
        self.executions = Counter("conductor_executions", "Programs run.", ["status"], registry=registry)

    def observe(self, event: events.Event) -> None:
        match event:
            case events.ModelCalled():
                self.count_call(event.spend.prompt_tokens, event.spend.completion_tokens)
            case events.CodeExecuted():
                self.executions.labels(event.execution.status).inc()
            case events.RunFinished(run=run):
                self._runs.labels(run.strategy, run.status, run.evidence or "none").inc()
                self._seconds.observe(run.seconds)

    def count_call(self, prompt_tokens: int | None, completion_tokens: int | None) -> None:
        self._calls.inc()
        self._tokens.labels("prompt").inc(max(prompt_tokens or 0, 0))
        self._tokens.labels("completion").inc(max(completion_tokens or 0, 0))
