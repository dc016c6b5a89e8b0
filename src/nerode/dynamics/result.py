"""What the analysis of dynamics returns, and its stored form."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Self

from safetensors import SafetensorError
from safetensors import numpy as safetensors

from nerode.base import (
    RESULT_FILE,
    Format,
    InputError,
    Outcome,
    Result,
    Status,
    Value,
    adapter_for,
    format_name,
    json_values,
    read_verified,
    to_json,
    write_atomically,
)
from nerode.core import TaskKind
from nerode.dynamics.arrays import Array, with_arrays, without_arrays
from nerode.dynamics.conditions import Sweep
from nerode.dynamics.distillation.result import DISTILLED_FOLDER, Distillation
from nerode.dynamics.memory import LongStream, Memory
from nerode.dynamics.modifiers.carriers import Carriers
from nerode.dynamics.modifiers.edges import Beginning, End
from nerode.dynamics.modifiers.profiles import Modifier
from nerode.dynamics.modifiers.ranking import Ranking, rates_text
from nerode.dynamics.modifiers.sentences import Reading
from nerode.dynamics.modifiers.subspace import Bilinear, Subspace
from nerode.dynamics.perturbations import Perturbation
from nerode.dynamics.portrait import Portrait
from nerode.dynamics.projection import Projection
from nerode.dynamics.regimes import Condition
from nerode.dynamics.slow_points.attractor import Attractor
from nerode.dynamics.slow_points.search import FixedPoints, Stability

ARRAYS_FILE = "arrays.safetensors"


@dataclass(frozen=True, kw_only=True, eq=False)
class Dynamics(Result):
    """A network's regimes and slow points, and how it lets one word change the next.

    A part is None or empty if it does not apply to the model, or if `unchecked` lists it.

    Attributes:
        status: `line_attractor`, `ring_attractor`, `manifold` or `no_attractor`; `partial` if the
            inputs were too few to tell, or the step has no derivatives;
            or the limit that stopped the run.
        data: The file or task that the inputs came from.
        task: What the model was trained to do, where it says.
        conditions: The regime under each constant input, the default one first.
        portrait: The fixed points and the flow of each condition, if there are several.
        sweep: The fixed points along the line between two conditions.
        shapes: The `shape` of the attractor under each other condition that has one.
        memory: How long the past changes the outputs.
        streams: What long streams do to the state, for a model that may be run on them.
        modifiers: The first hundred words of `ranking`, and at least its first 25 of each sign.
        ranking: Every word that was tested.
        carriers: The eigenmodes that carry the strongest modifiers.
        perturbations: Each with its random control.
        sentences: The user's, word by word.
        view: Visited states and example trajectories, for drawing.
        seconds: The time that the analysis took.
        distillation: The bag-of-words models, if they were asked for.
    """

    status: Status
    data: str
    task: TaskKind | None = None
    conditions: tuple[Condition, ...] = ()
    portrait: Portrait | None = field(default=None, repr=False)
    sweep: Sweep | None = field(default=None, repr=False)
    shapes: dict[str, str] = field(default_factory=dict, repr=False)
    memory: Memory | None = None
    streams: tuple[LongStream, ...] = ()
    attractor: Attractor | None = None
    modifiers: tuple[Modifier, ...] = field(default=(), repr=False)
    fixed_points: FixedPoints | None = field(default=None, repr=False)
    ranking: Ranking | None = field(default=None, repr=False)
    subspace: Subspace | None = field(default=None, repr=False)
    carriers: tuple[Carriers, ...] = field(default=(), repr=False)
    bilinear: Bilinear | None = field(default=None, repr=False)
    beginning: Beginning | None = field(default=None, repr=False)
    end: End | None = field(default=None, repr=False)
    perturbations: tuple[Perturbation, ...] = field(default=(), repr=False)
    sentences: tuple[Reading, ...] = field(default=(), repr=False)
    view: Projection | None = field(default=None, repr=False)
    seconds: float
    distillation: Distillation | None = field(default=None, repr=False)

    _view: ClassVar[str] = "nerode.dynamics.view.page:report"
    _files: ClassVar[tuple[str, ...]] = (RESULT_FILE, ARRAYS_FILE)

    @property
    def of_text_rater(self) -> bool:
        """Whether it has the attractor of a model that `rates_text`."""
        attractor = self.attractor
        return attractor is not None and rates_text(self.task, len(attractor.logit.weights))

    def to_dict(self) -> dict[str, Any]:
        """Returns the fields of `result.json`, where `{"array": name}` stands for each array."""
        return self._stored()[0]

    @classmethod
    def format(cls) -> Format[Any]:
        return _FORMAT

    @classmethod
    def parse(cls, fields: Any, file: Path) -> Self:
        if format_name(fields) == _FORMAT.name:
            beside = file.with_name(ARRAYS_FILE)
            content, arrays = read_verified(beside, fields.get("arrays_sha256")), None
            with suppress(SafetensorError):
                arrays = safetensors.load(content or b"")
            if arrays is None:
                raise InputError(
                    f"{beside}: it is missing, damaged, or not the one that was saved with "
                    f"{RESULT_FILE}. Restore it, or run the analysis again."
                )
            fields = with_arrays(fields, arrays)
            del fields["arrays_sha256"]
            if ranking := fields.get("ranking"):  # The first release marked only each modifier.
                ranking.setdefault("strong", sum(it["strong"] for it in fields["modifiers"]))
        return super().parse(fields, file)

    def write_into(self, folder: Path) -> None:
        fields, arrays = self._stored()
        if self.distillation is not None:
            self.distillation.write_into(folder / DISTILLED_FOLDER)
        write_atomically(folder / ARRAYS_FILE, arrays)
        write_atomically(folder / RESULT_FILE, to_json(fields))

    def outcome(self) -> Outcome:
        metrics: dict[str, Value] = {}
        for at, it in enumerate(self.conditions):
            measured = {"regime": it.regime.value, "period": it.period, "lyapunov": it.lyapunov}
            metrics |= {f"{key}_{it.name}" if at else key: one for key, one in measured.items()}
        if self.memory is not None:
            metrics |= {"horizon": self.memory.horizon, "warm_up": self.memory.warm_up}
        if self.streams:
            metrics["grows"] = any(it.growing for it in self.streams)
        if self.attractor is not None:
            metrics["attractor_dimension"] = self.attractor.dimension
            metrics["timescale"] = self.attractor.timescale
        if self.fixed_points is not None:
            metrics["fixed_points"] = len(self.fixed_points.fixed)
            metrics["stable_points"] = self.fixed_points.counts[Stability.STABLE]
        if self.ranking is not None:
            metrics["strong_modifiers"] = self.ranking.strong
        if self.distillation is not None:
            metrics |= {it.name: it.score for it in self.distillation.scores}
            metrics["best_share"] = self.distillation[self.distillation.best].share
        strong = [it.word for it in self.modifiers if it.strong]
        return self._outcome(metrics, modifiers=strong)

    def _stored(self) -> tuple[dict[str, Any], bytes]:
        arrays: dict[str, Array] = {}
        body = json_values(without_arrays(adapter_for(Dynamics).dump_python(self), arrays))
        content = safetensors.save(arrays)
        body["arrays_sha256"] = hashlib.sha256(content).hexdigest()
        return _FORMAT.stamped(body), content


_FORMAT = Format("nerode.dynamics", 1, Dynamics)
