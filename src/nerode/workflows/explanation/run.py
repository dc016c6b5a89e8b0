"""Every analysis that applies to a model, within one budget."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from nerode.base import (
    Context,
    InputError,
    LimitReached,
    NotApplicable,
    Result,
    Status,
    Subject,
    UserCodeError,
    describe_error,
    remedy_for,
    verb,
)
from nerode.core import Scorer
from nerode.training import UnnamedClasses
from nerode.workflows.explanation.result import Explanation, Ran, Skipped
from nerode.workflows.explanation.steps import ExplainStep, Needs, Work, all_steps
from nerode.workflows.explanation.subject import description, has_random_values, subject_of
from nerode.workflows.explanation.view.findings import main_findings
from nerode.workflows.settings import ExplainSettings

# The rest of the budget is for starting up and for drawing the report.
_ANALYSES_SHARE = 0.6
# A step whose work is fixed may overrun its share by this much of what the later ones would get.
_BORROWED = 0.3


@verb(ExplainSettings)
def explain(model: Scorer, settings: ExplainSettings, context: Context) -> Explanation:
    """Works out what kind of model this is, runs the analyses that apply, and joins them.

    The analyses get 60% of `seconds`, which leaves time to draw. Ctrl-C returns what has been found
    so far. An analysis that fails is listed in `skipped`.

    Args:
        model: From `nerode.wrap`, `load` or `train`. It is left unchanged.
        progress: Called with the title of each analysis as it begins.

    Raises:
        InputError: If the data or the language does not fit the model.
    """
    seconds = _ANALYSES_SHARE * (settings.time_limit() or settings.default_seconds)
    subject, notes, question = subject_of(model, settings, seconds, context)
    schedule = _Schedule(context)
    schedule.run(subject, question)
    found = schedule.found
    failed = ", ".join(one.name for one in schedule.skipped if one.cause == "failed")
    remedy = f"These failed, and the list of what was skipped says how: {failed}."
    return Explanation(
        status=Status.ANALYSIS_FAILED if failed and not context.interrupted else Status.COMPLETE,
        remedy=remedy if failed else question or schedule.remedy,
        kind=subject.kind,
        description=description(subject),
        findings=tuple(main_findings(found, schedule.skipped, has_random_values(subject))),
        ran=tuple(schedule.ran),
        skipped=tuple(schedule.skipped),
        state_map=found.get("state_map"),
        state_neurons=found.get("state_neurons", ()),
        drift=found.get("drift"),
        modifier_neurons=found.get("modifier_neurons"),
        seconds=context.elapsed,
        dependencies=found.get("dependencies"),
        notes=tuple(notes),
        analyses={name: it for name, it in found.items() if isinstance(it, Result)},
    )


class _Schedule:
    """Shares the time among the steps. What one leaves unused goes to those after it."""

    def __init__(self, context: Context) -> None:
        self._context, self._budget = context, context.child(share=_ANALYSES_SHARE)
        self.found: dict[str, Any] = {}
        self.ran: list[Ran] = []
        self.skipped: list[Skipped] = []
        self.remedy: str | None = None

    def run(self, subject: Subject, question: str | None) -> None:
        """`question` asks for the model's task, if that is not known."""
        work: dict[ExplainStep, Work] = {}
        for step in all_steps():
            with self._guarded(step):
                if question and step.needs_task:
                    raise NotApplicable(question)
                work[step] = step.prepare(subject)
        weight = sum(step.weight for step in work)
        for step, do in work.items():
            share, weight = min(step.weight / weight, 1), weight - step.weight
            part = self._budget.child(share=share + _BORROWED * (1 - share) * (not step.search))
            with self._guarded(step):
                part.check()
                part.progress(step.title)
                self.found[step.name] = result = do(self.found, part)
                self.ran.append(Ran(step.name, part.elapsed))
                if isinstance(result, Result):
                    self._pass_on_unchecked(step, result)

    def _pass_on_unchecked(self, step: ExplainStep, result: Result) -> None:
        """An analysis's status says what stopped its parts, unless it is a verdict."""
        if failed := result.status is Status.TEST_FAILED:
            self.remedy = result.remedy
        cause = result.status if failed or remedy_for(result.status) else Status.TIME_LIMIT
        for title in result.unchecked:
            self._context.skip(f"{step.title} ({title})", cause)

    @contextmanager
    def _guarded(self, step: ExplainStep) -> Iterator[None]:
        """Lists a step that gives no result. One analysis must not cost the others theirs."""
        with self._context.stage(title=step.title) as stops:
            try:
                yield
            except LimitReached:
                raise
            except (NotApplicable, UnnamedClasses) as error:
                late = {one.name for one in self.skipped if one.cause == "time_limit"}
                if isinstance(error, Needs) and error.step in late:
                    raise LimitReached(Status.TIME_LIMIT) from None
                self.skipped.append(Skipped(step.name, "does_not_apply", str(error)))
            except Exception as error:
                refused = isinstance(error, InputError)
                in_model = isinstance(error, UserCodeError) and not error.in_task
                if refused and step.scores and not in_model:
                    raise
                why = str(error) if refused else f"It raised {describe_error(error)}."
                self.skipped.append(Skipped(step.name, "failed", why))
                self._context.skip(step.title, Status.ANALYSIS_FAILED)
        if Status.INTERRUPTED in stops:
            why = "Not checked: Ctrl-C came before its end."
            self.skipped.append(Skipped(step.name, "interrupted", why))
        elif stops:
            why = "Not checked: time ran out for it, or for an analysis that it needs."
            self.skipped.append(Skipped(step.name, "time_limit", why))
