"""The kinds of run that every study has: one for each analysis, made from its record."""

from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from pydantic import create_model

from nerode.base import (
    ANALYSES,
    MODEL_FOLDER,
    Context,
    InputError,
    Outcome,
    Result,
    Settings,
)
from nerode.models import ModelOptions
from nerode.studies.on_model import OnModel
from nerode.studies.step import Job, Step
from nerode.training import language_in

if TYPE_CHECKING:
    from nerode.core import Scorer


def analyzed(
    name: str, settings: Settings, models: "list[Scorer]", folder: Path, **changes: Any
) -> Result:
    """Runs an analysis with those of a step's settings that are its own, and saves the result."""
    analysis = ANALYSES[name]
    own = settings.model_fields_set & analysis.settings.model_fields.keys()
    given = {key: getattr(settings, key) for key in own} | changes
    if analysis.in_study.max_queries and not given.keys() & {"seconds", "max_queries"}:
        given["max_queries"] = analysis.in_study.max_queries
    result = analysis.run(
        models, analysis.settings.of(**given), Context(folder=folder, overwrite=True)
    )
    result.write_into(folder)
    result.clean_up(folder)
    return result


def _run(name: str, settings: Settings, job: Job) -> Outcome:
    models = _models(name, settings, job) if isinstance(settings, OnModel) else []
    if ANALYSES[name].in_study.makes_model:
        folder = job.folder / MODEL_FOLDER
        return analyzed(name, settings, models, folder, device=job.device).outcome()
    return analyzed(name, settings, models, job.folder).outcome()


def _models(name: str, settings: OnModel, job: Job) -> "list[Scorer]":
    analysis = ANALYSES[name]
    wanted = None if analysis.models == "many" else analysis.models
    models = settings.open_all(job, name, wanted)
    if wanted not in (None, len(models)) and (models or not analysis.optional_model):
        raise InputError(
            f"{name} takes {wanted} models, and this run has {len(models)}. List them in model, "
            'or join runs, as in across = ["seed"].'
        )
    return models


def same_seed(source: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """Passes a source's seed on."""
    return {"seed": source.get("seed")}


def same_language(source: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """Passes on the seed, and as `against` the language that the source was trained on."""
    language = language_in(source.get("task")) or source.get("against")
    return {**same_seed(source, given), "against": language}


def _inherited(name: str, source: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    analysis = ANALYSES[name]
    usual = same_language if "against" in analysis.settings.model_fields else same_seed
    own = analysis.in_study.inherit
    return usual(source, given) | (resolve_name(own)(source, given) if own else {})


@dataclass(frozen=True)
class _AnalysisStep(Step):
    name: str = ""

    def __reduce__(self) -> tuple[Any, ...]:
        return step_for, (self.name,)  # A worker makes the settings class for itself.


@cache
def step_for(name: str) -> Step:
    """Returns the step that runs an analysis, with all its options."""
    analysis = ANALYSES[name]
    settings: type[Settings] = analysis.settings
    if analysis.models and not issubclass(settings, OnModel):
        options: Any = (analysis.model_options or ModelOptions) | None
        settings = create_model(
            settings.__name__, __base__=(OnModel, settings), load_options=(options, None)
        )
    owned = frozenset(axis for it in ANALYSES.values() for axis in it.in_study.own_axes)
    return _AnalysisStep(
        settings,
        partial(_run, name),
        analysis=bool(analysis.models),
        optional_model=analysis.optional_model,
        makes_model=analysis.in_study.makes_model,
        inherit=partial(_inherited, name),
        not_shared=owned.difference(analysis.in_study.own_axes),
        id_defaults=partial(id_defaults, name),
        name=name,
    )


def id_defaults(name: str, settings: Settings) -> dict[str, Any]:
    """Returns the defaults that count in the id of an analysis's run.

    The analysis's own do not, so that it can gain an option without renaming finished runs.
    """
    analysis = ANALYSES[name]
    own = set(analysis.settings.model_fields)
    return settings.model_dump(exclude=own) | {"seed": 0} | dict(analysis.in_study.in_every_id)


def standard_steps() -> dict[str, Step]:
    """Returns the step of every analysis, by name."""
    return {name: step_for(name) for name in ANALYSES if ANALYSES[name].command}
