"""What a study's file adds to an analysis's own settings: the models to run it on."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import BeforeValidator, ValidationInfo, model_validator

from nerode.base import ANALYSES, MODEL_FOLDER, Settings, SymbolsOrFile
from nerode.models import HUB_PREFIX, ModelOptions
from nerode.studies.step import Job
from nerode.training import check_name

if TYPE_CHECKING:
    from nerode.core import Scorer


def _located(value: Any, info: ValidationInfo) -> Any:
    """Finds the file of each model, unless it is on the Hugging Face Hub."""
    if isinstance(value, list):
        return [_located(one, info) for one in value]
    if not isinstance(value, str | Path | None):
        raise ValueError(f"model is {value!r}. Give a path, in quotes.")
    if info.context and isinstance(value, str) and not value.startswith(HUB_PREFIX):
        return info.context.find(value)
    return value


class OnModel(Settings):
    """Base of a step that can also take saved models, in place of other runs'."""

    model: Annotated[Any, BeforeValidator(_located)] = None
    alphabet: SymbolsOrFile = None
    load_options: ModelOptions | None = None

    @model_validator(mode="after")
    def _check_against(self, info: ValidationInfo) -> Self:
        if info.context:
            check_name(dict(self).get("against"), may_be_task=False)
        return self

    def open(self, job: Job, analysis: str) -> "Scorer":
        """Opens the first model, as the command of that name does."""
        return self.open_all(job, analysis, 1)[0]

    def open_all(self, job: Job, analysis: str, most: int | None = None) -> list["Scorer"]:
        """Opens the models that are named, or else those of the sources."""
        record, named = ANALYSES[analysis], self.model
        if named is None:
            named = [source.folder / MODEL_FOLDER for source in job.sources[:most]]
        paths = [str(path) for path in (named if isinstance(named, list) else [named])]
        given = dict(self.load_options or {})
        given["device"] = None if job.device == "cpu" else job.device  # A function takes none.
        given["alphabet"] = self.alphabet or given.get("alphabet")
        options = (record.model_options or ModelOptions).of(**given)
        return record.open(paths, options) if paths else []
