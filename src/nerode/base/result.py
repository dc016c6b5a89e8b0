"""The base of every analysis's result."""

import dataclasses
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Self

from nerode.base.display import Displayable
from nerode.base.files import RESULT_FILE, Format, read_json
from nerode.base.output import Output, claim
from nerode.base.status import ExitStatus, Status

Value = bool | int | float | str | None


@dataclass(frozen=True)
class Curve:
    """A metric along one variable, as in `Curve("length", [10, 50], [1.0, 0.9])`."""

    along: str
    x: list[int | float]
    y: list[float | None]


@dataclass(frozen=True)
class Outcome:
    """What a run of a study measured. NumPy numbers are accepted, and NaN is stored as null.

    Attributes:
        metrics: Single values, which the report averages over seeds.
        curves: Metrics by length, or along any other variable.
        details: Any other JSON that the study's own tables need.
        converged: False makes every claim that rests on this run inconclusive.
    """

    metrics: dict[str, Value]
    curves: dict[str, Curve] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)
    converged: bool = True


@dataclass(frozen=True, kw_only=True, eq=False)
class Result(Displayable):
    """What an analysis returns.

    Attributes:
        status: How it ended.
        remedy: What to try next, if it fell short.
        unchecked: The titles of the parts that a limit stopped. Nothing is claimed about them.
        warnings: Reasons to doubt the findings.
        assumptions: What was assumed in reading the model.
        reading: How bare weights were wired, and on what evidence.
        notes: How the data were read, and what was left out.
        settings: The options of the run.
        versions: The software that made it.
    """

    status: Status = Status.COMPLETE
    remedy: str | None = None
    unchecked: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    assumptions: tuple[str, ...] = ()
    reading: str | None = None
    notes: tuple[str, ...] = ()
    settings: Any = field(default_factory=dict)
    versions: Mapping[str, str] = field(default_factory=dict)

    # The files that `export` may write. A command refuses early if the user has one of them.
    _files: ClassVar[tuple[str, ...]] = (RESULT_FILE,)

    def to_dict(self) -> dict[str, Any]:
        """Returns the fields of `result.json`."""
        return self.format().stamp(self)

    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Writes `result.json`, and any files that belong to it, into a folder."""
        kind = self.format().name
        with claim(Path(folder), [kind], [RESULT_FILE], overwrite=overwrite) as output:
            self.write_into(output.staging)
            output.publish(kind)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Reads a `result.json`, or the folder that holds one."""
        file = result_file(path)
        return cls.parse(read_json(file), file)

    # What a subclass supplies. Only `format` and `_view` are required.

    @classmethod
    def format(cls) -> Format[Self]:
        """Returns the stored format."""
        raise NotImplementedError

    @classmethod
    def parse(cls, fields: Any, file: Path) -> Self:
        """Builds a result from the JSON in `file`, and from any files beside it."""
        return cls.format().parse(fields, file)

    def write_into(self, folder: Path) -> None:
        """Writes all that `load` needs, with no check on what the folder holds."""
        self.format().save(folder / RESULT_FILE, self)

    def export(self, folder: Path) -> None:
        """Writes what the command gives: that, and any files for other programs."""
        self.write_into(folder)

    def resumable(self) -> bool:
        """Says whether repeating the command goes on from here, and so needs no --overwrite."""
        return False

    def clean_up(self, folder: Path) -> None:
        """Removes what the run kept in `context.folder`, once the result is safely there."""

    def exit_status(self) -> ExitStatus:
        """Returns what the command tells the shell."""
        return ExitStatus.INTERRUPTED if self.status is Status.INTERRUPTED else ExitStatus.OK

    def outcome(self) -> Outcome:
        """Returns what a study tabulates, made by `_outcome`. By default, the numeric fields."""
        values = {it.name: getattr(self, it.name) for it in dataclasses.fields(self)}
        numbers = {name: it for name, it in values.items() if isinstance(it, int | float)}
        return self._outcome(numbers)

    def _outcome(
        self,
        metrics: Mapping[str, Value],
        curves: dict[str, Curve] | None = None,
        *,
        converged: bool = True,
        **details: Any,
    ) -> Outcome:
        """Adds what every outcome says: how the run ended, and its caveats."""
        metrics = {"stopped": self.status.value, **metrics}
        if self.status is Status.TIME_LIMIT:
            metrics["clock_limited"] = True
        details["notes"] = [*self.warnings, *self.notes]
        if status := self.exit_status():
            details["exit_status"] = int(status)
        decided = not self.unchecked and self.status is not Status.UNDECIDED
        return Outcome(metrics, curves or {}, details, converged and decided)


def deliver(
    result: Result, output: Output, add: Callable[[Path], None] = lambda folder: None
) -> list[str]:
    """Puts a run's files, and any that `add` writes, into its claimed folder, and lists them."""
    if result.status is Status.INTERRUPTED and result.resumable() and output.holds_finished:
        return []  # The earlier result stays, and a checkpoint has the work so far.
    result.export(output.staging)
    try:
        add(output.staging)
    finally:  # A fault in the drawing must not lose the numbers.
        written = output.publish(result.format().name, complete=not result.resumable())
        result.clean_up(output.folder)
    return written


def result_file(path: str | os.PathLike[str]) -> Path:
    """Takes a folder to mean the `result.json` in it."""
    return Path(path) / RESULT_FILE if Path(path).is_dir() else Path(path)


def files_of(kind: type[Result]) -> tuple[str, ...]:
    """Lists the files that a kind of result may export, as far as is known before the run."""
    return kind._files
