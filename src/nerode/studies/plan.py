"""From a study's file to its runs, each checked and named by its settings."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from nerode.base import InputError, did_you_mean, digest, file_of
from nerode.studies import grid
from nerode.studies.file import Header, Resources, StepKeys, StepTable, StudyFile, checked
from nerode.studies.grid import Axis
from nerode.studies.paths import StudyFolders, map_paths
from nerode.studies.step import Point, Step, Steps

MAX_RUNS = 50_000

# In these tables of a step, these keys count in its id even where they are not written, as they do
# in stored study folders. A key that is added later counts only where it is written.
_KEYS_IN_EVERY_ID = {
    "file_options": "format encoding separator quoting header skip_rows text_column label_column "
    "classes phrases targets",
    "load_options": "tokenizer pad start end unknown nonlinearity head_activation",
}


@dataclass(frozen=True, eq=False)
class PlannedRun:
    """One run of a study.

    Attributes:
        id: Made from its kind, its settings, the content of its files and its sources' ids.
        step: The name of its table in the file.
        kind: The name of its `Step`.
        settings: Checked and dumped, with absolute paths.
        written: Those of them that the file or a source gave.
        files: The digest of each of those paths, and of each file that they imply.
    """

    id: str
    step: str
    kind: str
    point: Point
    settings: dict[str, Any]
    written: dict[str, Any]
    files: dict[Path, str]
    sources: tuple["PlannedRun", ...]
    resources: Resources

    def __str__(self) -> str:
        return " ".join([self.step, *(f"{axis}={value}" for axis, value in self.point.items())])


def plan_runs(study: StudyFile, kinds: Steps, places: StudyFolders) -> list[PlannedRun]:
    """Expands every step, sources first, or raises on the first mistake."""
    return _Planner(study, kinds, places).plan()


class _Planner:
    def __init__(self, study: StudyFile, kinds: Steps, places: StudyFolders) -> None:
        self._study, self._kinds, self._places = study, kinds, places
        self._shared = grid.read_axes(study.header.grid, f"{study.path}, [grid]")
        self._unused = {axis.name: axis for axis in self._shared}
        self._runs: dict[str, list[PlannedRun]] = {}
        self._last_training: list[str] = []
        self._digest = cache(digest)

    def plan(self) -> list[PlannedRun]:
        tables = self._study.steps
        kinds = [self._kind_of(table) for table in tables]
        self._check_shared_axes(kinds)
        for table, kind in zip(tables, kinds, strict=True):
            self._runs[table.name] = [] if table.keys.skip else list(self._expand(table, kind))
            if self._kinds[kind].makes_model:
                self._last_training = [table.name]
        runs = [run for step in self._runs.values() for run in step]
        if not runs:
            raise InputError(f"{self._study.path}: there is nothing to run. Add a [train] table.")
        for name in self._unused:
            raise InputError(
                f"{self._study.path}, [grid]: no step that runs would use the axis {name!r}. "
                "Move it to the grid of one step, or remove it."
            )
        return runs

    def _kind_of(self, table: StepTable) -> str:
        kind = table.keys.run or table.name
        if kind in self._kinds:
            return kind
        known = [*self._kinds] if table.keys.run else [*self._kinds, "grid", "resources", "scale"]
        raise InputError(
            f"{table.place}: there is no kind of run {kind!r}. {did_you_mean(kind, known)} "
            'A table with a name of your own says its kind, as in run = "train".'
        )

    def _check_shared_axes(self, kinds: list[str]) -> None:
        known = {key for kind in kinds for key in self._kinds[kind].settings.model_fields}
        known |= grid.placeholders([self._study.header.grid, self._study.steps])
        for key in (key for axis in self._shared for key in sorted(axis.keys - known) if kinds):
            raise InputError(
                f"{self._study.path}, [grid]: no step has a setting {key!r}. "
                + did_you_mean(key, known)
            )

    def _expand(self, table: StepTable, kind: str) -> Iterator[PlannedRun]:
        step, known = self._kinds[kind], self._kinds[kind].settings.model_fields
        for key in (key for key in table.settings if key not in known):
            raise InputError(f"{table.place}: {_no_such_key(key, [*known])}")
        groups = self._source_groups(table, step)
        if not groups:
            return
        axes = self._axes(table, step, inherited=groups[0][1])
        total = len(groups) * grid.size(axes) + sum(map(len, self._runs.values()))
        if total > MAX_RUNS:
            raise InputError(
                f"{table.place}: this makes {total:,} runs, and a study takes {MAX_RUNS:,} at "
                "most. Use fewer values."
            )
        for sources, inherited in groups:
            for own, varied in grid.points(axes, known):
                written = grid.filled({**table.settings, **varied}, {**inherited, **own})
                point = dict(inherited)
                for axis, value in own.items():
                    point[f"{table.name}.{axis}" if axis in inherited else axis] = value
                if sources and step.inherit:
                    offered = step.inherit(sources[0].settings, written)
                    written = {key: it for key, it in offered.items() if it is not None} | written
                if step.analysis and not (sources or step.optional_model or "model" in written):
                    raise InputError(
                        f"{table.place}: there is no model to analyze. Put a [train] table above "
                        'it, or name a saved one, as in model = "path/to/model".'
                    )
                yield self._run(table, kind, point, written, sources)

    def _axes(self, table: StepTable, step: Step, inherited: Point) -> list[Axis]:
        """Returns the step's own axes, after the shared ones that it is the first to use."""
        own = grid.read_axes(table.keys.grid, f"{table.place}, its grid")
        filling = grid.placeholders([table.settings, table.keys.grid, self._study.header.grid])
        usable = {*step.settings.model_fields, *filling}
        for key in (key for axis in own for key in sorted(axis.keys - usable)):
            raise InputError(f"{table.place}, its grid: {_no_such_key(key, [*usable])}")
        taken = {*inherited, *(axis.name for axis in own), *_listed(table.keys.across)}
        shared = [
            axis
            for axis in self._shared
            if axis.name not in {*taken, *table.settings} and axis.keys <= usable - step.not_shared
        ]
        for axis in shared:
            self._unused.pop(axis.name, None)
        for axis in (axis for axis in own if axis.name in table.settings and not axis.variants):
            raise InputError(
                f"{table.place}: {axis.name} is both a setting and an axis. Remove one of them."
            )
        return [*shared, *own]

    def _source_groups(
        self, table: StepTable, step: Step
    ) -> list[tuple[tuple[PlannedRun, ...], Point]]:
        """Returns the runs that each run of this step uses, with the point that they share."""
        names, across = self._source_steps(table, step), _listed(table.keys.across)
        if not names:
            return [((), {})]
        if not all(self._runs[name] for name in names):
            return []  # What uses a skipped step is skipped with it.
        leading = _selected(self._runs[names[0]], table, across)
        groups: dict[tuple[Any, ...], list[PlannedRun]] = {}
        for run in leading:
            key = tuple(item for item in run.point.items() if item[0] not in across)
            groups.setdefault(key, []).append(run)
        for key, group in groups.items():
            for name in names[1:]:
                group += [
                    run
                    for run in self._runs[name]
                    if all(run.point.get(axis, value) == value for axis, value in key)
                ]
        return [(tuple(group), dict(key)) for key, group in groups.items()]

    def _source_steps(self, table: StepTable, step: Step) -> list[str]:
        names = _listed(table.keys.on)
        for name in (name for name in names if name not in self._runs):
            hint = did_you_mean(name, self._runs) if self._runs else "Put that step first."
            raise InputError(f"{table.place}: on: there is no step {name!r} above this one. {hint}")
        has_model = "model" in step.settings.model_fields and any(
            "model" in written and not isinstance(written["model"], dict)
            for written in (table.settings, table.keys.grid, self._study.header.grid)
        )
        if step.analysis and not names and not has_model:
            names = self._last_training
        if not names and (table.keys.where or table.keys.across):
            raise InputError(f"{table.place}: where and across need another step, named by on.")
        return names

    def _run(
        self,
        table: StepTable,
        kind: str,
        point: Point,
        fields: dict[str, Any],
        sources: tuple[PlannedRun, ...],
    ) -> PlannedRun:
        step = self._kinds[kind]
        chosen = checked(step.settings, fields, table.place, self._places)
        written = chosen.model_dump(exclude_unset=True)
        if "device" in written or "device" in (written.get("load_options") or ()):
            raise InputError(
                f"{table.place}: a step does not choose its device. Remove the key, and pass "
                "--device, or on Ray set gpus under [resources]."
            )
        counted = _given(step.id_defaults(chosen)) | _given(written)
        files: dict[Path, str] = {}

        def by_content(path: Path) -> list[str]:
            file = file_of(path)
            files[file] = self._digest(file)
            # The suffix can decide how a file is read. What follows it is a name in the file.
            return [file.suffix.lower() + path.name.removeprefix(file.name), files[file]]

        identity = [
            kind,
            map_paths(_with_whole_tables(counted), by_content),
            [source.id for source in sources],
        ]
        implied = [it for it in chosen.implied_files() if not any(map(it.is_relative_to, files))]
        identity += map(by_content, implied)
        code = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:12]
        resources = table.keys.resources or self._study.header.resources
        settings = counted | _given(chosen.model_dump())
        return PlannedRun(
            f"{kind}-{code}", table.name, kind, point, settings, written, files, sources, resources
        )


def _given(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value is not None}


def _with_whole_tables(settings: dict[str, Any]) -> dict[str, Any]:
    return settings | {
        table: dict.fromkeys(keys.split()) | _given(settings[table])
        for table, keys in _KEYS_IN_EVERY_ID.items()
        if table in settings
    }


def _selected(runs: list[PlannedRun], table: StepTable, across: list[str]) -> list[PlannedRun]:
    axes = runs[0].point
    for axis in (axis for axis in (*table.keys.where, *across) if axis not in axes):
        raise InputError(
            f"{table.place}: [{runs[0].step}] has no axis {axis!r}. {did_you_mean(axis, axes)}"
        )
    for axis, wanted in table.keys.where.items():
        values = [run.point[axis] for run in runs]
        for value in (value for value in _listed(wanted) if value not in values):
            raise InputError(
                f"{table.place}: where: no run of [{runs[0].step}] has {axis} = {value!r}. "
                + did_you_mean(str(value), set(map(str, values)))
            )
        runs = [run for run in runs if run.point[axis] in _listed(wanted)]
        if not runs:
            raise InputError(f"{table.place}: where: {axis} is empty. Give it a value.")
    return runs


def _no_such_key(key: str, settings: list[str]) -> str:
    if key in Header.model_fields and key not in StepKeys.model_fields:
        return f"{key} belongs above the first table."
    return f"there is no key {key!r}. {did_you_mean(key, [*settings, *StepKeys.model_fields])}"


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
