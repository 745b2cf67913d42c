"""Fills in what a request leaves open."""

from conductor.checks.named import with_named_tests
from conductor.engine.follow_up import continued
from conductor.inputs import require_text
from conductor.records.run import Request
from conductor.records.stored import StoredRun
from conductor.settings import Settings
from experts.models.profiles import Profile


def completed(request: Request, earlier: StoredRun | None, settings: Settings, profile: Profile) -> Request:
    """With what the earlier run, the settings and the model's profile add."""
    request = with_named_tests(continued(request, earlier, settings) if earlier else request)
    instructions = settings.instructions if request.instructions is None else request.instructions
    require_text(instructions, "The text of the instructions", may_be_empty=True)
    self_check = settings.self_check if "self_check" in settings.model_fields_set else profile.second_opinions
    dialect = request.dialect or settings.dialect
    return request.model_copy(
        update={
            "strategy": request.strategy or settings.strategy,
            "budget": request.budget or settings.budget,
            "self_check": self_check if request.self_check is None else request.self_check,
            "namespace": request.namespace or settings.namespace,
            "dialect": "tools" if dialect == "auto" and profile.tools and not settings.guided else dialect,
            "instructions": instructions,
            "attempts": request.attempts or settings.attempts,
            "setup": settings.setup if request.setup is None and request.files else request.setup,
            "tests": request.tests and request.tests.absolute(),
            "out": request.out and request.out.absolute(),
        }
    )
