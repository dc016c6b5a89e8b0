"""The options of `dynamics`, and its record."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import field_validator, model_validator

from nerode.base import Analysis, Chapter, NameOrFile, RunSettings, option, takes
from nerode.data import FileOptions

R = TypeVar("R")

MOST_STARTS = 1_000_000

DEFAULT = "default"
"""The name of the condition of no input."""


class DynamicsSettings(RunSettings):
    """What to analyze, and how much of it."""

    data: NameOrFile = option(
        None,
        "Inputs like those of training: text, labeled or not, a .npy file of real-valued "
        "sequences, or a built-in task. Default: its training data, or random inputs.",
        "FILE",
    )
    sentences: tuple[Any, ...] = option(
        (), "A text to follow word by word. May be repeated.", "TEXT", flag="--sentence"
    )
    no_input: Any = option(
        None,
        "The constant input that stands for no input: a symbol such as the, values such as "
        "0,1,0, or 0.0 for all zeros. Default: chosen for the model, and stated.",
        "SYMBOL|VALUES",
    )
    conditions: tuple[Any, ...] = option(
        (),
        "Another constant input under which to find the regime, as in go=0,1,0. May be repeated.",
        "NAME=VALUES",
        flag="--condition",
    )
    output: int | str | None = option(
        None,
        "The output to follow, by label or by number from 0. A class gives its score less the "
        "mean of the others. Default: the difference of two classes, or the first principal "
        "component of more outputs.",
        "LABEL|N",
    )
    words: int | None = option(
        None,
        "How many of the commonest words to test as modifiers. Default: 2,000, and fewer for a "
        "large model.",
        "N",
        ge=1,
    )
    examples: int = option(
        2000, "The most inputs to run. A large model gets fewer by default.", "N", ge=1
    )
    starts: int | None = option(
        None,
        "How many searches for fixed points to make. Default: 512, and fewer for a state of over "
        "32 values.",
        "N",
        ge=1,
        le=MOST_STARTS,
    )
    distill: bool = option(False, "Also fit six bag-of-words models with the network's modifiers.")
    test: NameOrFile = option(
        None, "The inputs to score the distilled models on. Default: a tenth of --data.", "FILE"
    )
    file_options: FileOptions | None = option(None, "How to read the files.")

    def implied_files(self) -> list[Path]:
        from nerode.training import held_out_targets

        return held_out_targets(self.data, None, self.test, self.file_options)

    @field_validator("sentences", mode="before")
    @classmethod
    def _several_sentences(cls, given: Any) -> Any:
        if isinstance(given, str):
            raise ValueError(f"sentences is a list of texts. For one, pass [{given!r}].")
        return given

    @field_validator("conditions", mode="before")
    @classmethod
    def _named_conditions(cls, given: Any) -> Any:
        """Takes a mapping or texts of the form NAME=VALUES, and gives pairs."""
        listed = [given] if isinstance(given, str) else given
        if isinstance(given, Mapping):
            listed = list(given.items())
        if not isinstance(listed, list | tuple):
            return given
        pairs = [it.split("=", 1) if isinstance(it, str) else it for it in listed]
        names = [DEFAULT]
        for typed, pair in zip(listed, pairs, strict=True):
            if not isinstance(pair, list | tuple) or len(pair) != 2 or not str(pair[0]):
                raise ValueError(f"--condition is {typed!r}. Give NAME=VALUES, as in go=0,1,0.")
            if str(pair[0]) in names:
                raise ValueError(f"Two conditions are named {pair[0]!r}. Rename one.")
            names.append(str(pair[0]))
        return [(name, values) for name, (_, values) in zip(names[1:], pairs, strict=True)]

    @model_validator(mode="after")
    def _test_needs_distill(self) -> "DynamicsSettings":
        if self.test is not None and not self.distill:
            raise ValueError("--test scores the distilled models. Add --distill, or leave it out.")
        return self


def takes_options(*names: str) -> Callable[[Callable[..., R]], Callable[..., R]]:
    """Gives one part of the analysis its `data` and these options.

    A part has no partial result, so it takes no time limit. `analyze` runs them all under one.
    """
    others = DynamicsSettings.model_fields.keys() - {"data", *names}
    return takes(DynamicsSettings, positional=["data"], without=others)


DYNAMICS = Analysis(
    help="""Find whether a network rests, cycles or diverges, its fixed points and line attractor,
and how it handles words such as "not".

Writes result.json, arrays.safetensors, report.html, figures/ and any models in distilled/.
""",
    settings=DynamicsSettings,
    function="nerode.dynamics.analysis:analyze",
    results=("nerode.dynamics.result:Dynamics",),
    contract="Recurrent",
    opener="nerode.models:open_stacks",
    chapter=Chapter("dynamics", "Dynamics", 3, "nerode.dynamics.chapter:plan", needs_task=False),
)
