"""The contracts of a model. An analysis asks for the weakest one that it needs."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
import torch
from torch import Tensor

from nerode.base import InputError, Vocabulary, Word, plural
from nerode.core.batching import Encoded, batches, pad_ids, steps_per_batch
from nerode.core.edit import Edit
from nerode.core.info import ModelInfo
from nerode.core.layout import REVERSE, Layout, site_parts
from nerode.core.step_trace import TokenSteps, read_by_steps
from nerode.core.stepper import Stepper, TorchStepper

# What a step of a padded input takes, at 32 features. The states are counted apart.
_INPUT_BYTES = 256


class Scorer(ABC):
    """A batch of words in, logits out. Every model offers this.

    Attributes:
        vocabulary: The symbols that it reads, or None if it reads real values.
        outputs: How many logits it gives for each input.
        info: What else is known of it, such as its task and labels.
        checked_length: For a conversion, the length up to which it was compared with its source,
            which must answer longer inputs.
    """

    vocabulary: Vocabulary | None
    outputs: int
    info: ModelInfo = ModelInfo()
    checked_length: int | None = None
    # What to tell the user when it lacks a contract.
    _remedy = "`nerode inspect` says why; a custom cell needs only a `step` method."

    def __repr__(self) -> str:
        info, facts = self.info, self.describe()
        words = [info.task.replace("_", " ")] if info.task else []
        words += [f"{len(self.alphabet):,} symbols"] if self.vocabulary else []
        words += [plural(info.features, "feature")] if info.features else []
        words += map(str, info.layers)
        if facts["state"] and not info.layers:
            words.append(f"a state of {plural(sum(facts['state'].values()), 'value')}")
        words.append(plural(self.outputs, "output"))
        words += [plural(info.parameters, "parameter")] if info.parameters else []
        place = f" from {info.path}" if info.path else ""
        return f"<{facts['contract']} ({info.origin}{place}): {', '.join(words)}>"

    @property
    def assumptions(self) -> tuple[str, ...]:
        """What was assumed in reading the model, one sentence each."""
        return self.info.assumptions

    @assumptions.setter
    def assumptions(self, notes: tuple[str, ...]) -> None:
        self.info = self.info.replace(assumptions=notes)

    @property
    def alphabet(self) -> tuple[str, ...]:
        """The symbols in id order, without pad, start and end tokens."""
        return symbolic(self).symbols

    def logits(self, words: Sequence[Word | Tensor]) -> Tensor:
        """Scores texts, sequences of symbols or real-valued sequences: shape (batch, outputs)."""
        with torch.no_grad():
            return self.score(encode_each(self, words, "logits"))

    @abstractmethod
    def score(self, inputs: Sequence[Encoded]) -> Tensor:
        """Scores encoded inputs of any lengths, zero included: shape (batch, outputs)."""

    def position_logits(self, inputs: Sequence[Encoded]) -> list[Tensor]:
        """Returns each input's (length, outputs) logits, as a tagger or a regression gives them.

        A model that gives only one answer for an input is stopped at each position.
        """
        return [self.score([one[: end + 1] for end in range(len(one))]) for one in inputs]

    def without_end(self) -> Self:
        """Returns the same model, fed no end token. A language model predicts that token."""
        return self

    def score_source(self, inputs: Sequence[Encoded]) -> Tensor:
        """Scores on the user's own model, where this one is a conversion of it."""
        return self.score(inputs)

    def source_position_logits(self, inputs: Sequence[Encoded]) -> list[Tensor]:
        """As `score_source`, for `position_logits`."""
        return self.position_logits(inputs)

    def score_faded(self, inputs: Sequence[Encoded], weights: Tensor) -> Tensor | None:
        """Scores equally long ids, each embedding multiplied by its (batch, length) weight.

        The logits are differentiable in the weights. None means that the model cannot do this.
        """
        return None

    def save(self, folder: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Writes a folder that `nerode.load` and every command open, unless it runs your code."""
        self.write_into(Path(folder))

    def write_into(self, folder: Path) -> None:
        """Writes all that `nerode.load` needs, with no check on what the folder holds."""
        raise InputError(
            f"A {self.info.origin} cannot be saved, since no stored file may hold code. Keep the "
            "code in a Python file, and open it with nerode.load('file.py:name')."
        )

    def describe(self) -> dict[str, Any]:
        """Returns what it is, what it offers and what was assumed, as JSON values."""
        info, vocabulary = self.info, self.vocabulary
        return {
            "kind": info.origin,
            "contract": "Scorer",
            "contracts": ["Scorer"],
            "why_not_recurrent": info.why_not_recurrent,
            "task": info.task,
            "labels": info.labels and list(info.labels),
            "alphabet": vocabulary and list(vocabulary.symbols),
            "tokenizer": vocabulary and vocabulary.tokenizer,
            "unknown": vocabulary and vocabulary.unknown,
            "features": info.features,
            "outputs": self.outputs,
            "parameters": info.parameters,
            "state": None,
            "sites": {},
            "assumptions": list(self.assumptions),
            "training": dict(info.training),
            **info.contents,
        }


class Traceable(Scorer):
    """Also offers named activations at each position, which can be edited.

    Attributes:
        sites: The width of each named activation, such as `layer0.h`.
        gate_sites: Those of the sites that are known to be a cell's gates.
        edits_recurrence: Whether an edit can reach a layer's own next step.
    """

    sites: Mapping[str, int]
    gate_sites: tuple[str, ...] = ()
    edits_recurrence = True

    @abstractmethod
    def record(
        self,
        inputs: Sequence[Encoded],
        edits: Sequence[Edit] = (),
        sites: Collection[str] | None = None,
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """Returns the logits, and each site's (batch, longest, width) activations.

        Given `sites`, it may leave out the others. Users call `nerode.trace`.
        """

    @property
    def output_sites(self) -> dict[str, int]:
        """The width of what each layer puts out: its y, or else its h. Without those, all sites."""
        named = {site: site_parts(site) for site in self.sites}
        return {
            site: self.sites[site]
            for site, (layer, kind) in named.items()
            if kind == "y" or (kind == "h" and f"{layer}.y" not in named)
        } or dict(self.sites)

    def backward_units(self, site: str) -> int:
        """Counts the units, at the end of a site, that read from the last step to the first."""
        return self.sites[site] * site_parts(site)[0].endswith(REVERSE)

    def position_logits(
        self, inputs: Sequence[Encoded], edits: Sequence[Edit] = ()
    ) -> list[Tensor]:
        if not edits:
            return super().position_logits(inputs)
        found = []
        for one in inputs:
            prefixes = [one[: end + 1] for end in range(len(one))]
            most = steps_per_batch(4 * (sum(self.sites.values()) + 1) * (len(one) + 1))
            parts = (prefixes[first : first + most] for first in range(0, len(one) or 1, most))
            found.append(torch.cat([self.record(part, edits, ())[0] for part in parts]))
        return found

    def describe(self) -> dict[str, Any]:
        return with_contract(super().describe(), "Traceable") | {"sites": dict(self.sites)}


class Recurrent(Traceable):
    """Also offers one step on one flat state.

    Attributes:
        layout: The named slices of the state.
    """

    layout: Layout

    @abstractmethod
    def initial(self, batch: int) -> Tensor:
        """Returns the state after any start token: shape (batch, state)."""

    @abstractmethod
    def embed(self, ids: Tensor) -> Tensor:
        """Turns (batch,) ids into (batch, input). Models with real-valued inputs skip it."""

    @abstractmethod
    def step(self, state: Tensor, x: Tensor) -> Tensor:
        """Returns the next state. Differentiable, with no side effects."""

    @abstractmethod
    def readout(self, state: Tensor) -> Tensor:
        """Returns the logits after any end token: shape (batch, outputs)."""

    def embed_pad(self) -> Tensor | None:
        """Returns the (1, input) vector of its pad token, if it knows one."""
        return None

    def embed_end(self) -> Tensor | None:
        """Returns the (1, input) vector of an end token that is no symbol, if it can read one."""
        return None

    def score(self, inputs: Sequence[Encoded]) -> Tensor:
        tokens = self._token_steps()
        logits = tokens.first.new_empty(len(inputs), self.outputs)
        for group in batches(inputs, _INPUT_BYTES, tokens.first.nbytes):
            logits[group] = read_by_steps(self, tokens, [inputs[it] for it in group]).to(logits)
        return logits

    def position_logits(
        self, inputs: Sequence[Encoded], edits: Sequence[Edit] = ()
    ) -> list[Tensor]:
        tokens, rows = self._token_steps(), dict[int, Tensor]()
        for group in batches(inputs, _INPUT_BYTES + 4 * self.outputs, tokens.first.nbytes):
            steps = [tokens.first.new_zeros(len(group), 0, self.outputs)]

            def see(state: Tensor, steps: list[Tensor] = steps) -> None:
                steps.append(tokens.head(state)[:, None])

            read_by_steps(self, tokens, [inputs[it] for it in group], edits, see)
            rows |= dict(zip(group, torch.cat(steps, 1), strict=True))
        return [rows[index][: len(one)] for index, one in enumerate(inputs)]

    def record(
        self,
        inputs: Sequence[Encoded],
        edits: Sequence[Edit] = (),
        sites: Collection[str] | None = None,
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """Traces through `step`, for a model whose `sites` are `layout.sites`."""
        tokens, lengths = self._token_steps(), torch.tensor([len(one) for one in inputs])
        longest, time = max(map(len, inputs), default=0), count()
        history = {
            site: tokens.first.new_zeros(len(inputs), longest, width)
            for site, width in self.layout.sites.items()
            if sites is None or site in sites
        }

        def see(state: Tensor) -> None:
            live = ((now := next(time)) < lengths)[:, None].to(state.device)
            for site, values in history.items():
                values[:, now] = state[:, self.layout[site]].where(live, 0)

        return read_by_steps(self, tokens, inputs, edits, see), history

    def score_faded(self, inputs: Sequence[Encoded], weights: Tensor) -> Tensor | None:
        """Needs no `read_by_steps`, as the inputs are equally long and nothing is edited."""
        state = self.initial(len(inputs))
        ids = pad_ids(inputs, len(self.alphabet))[0]
        for column, weight in zip(ids.unbind(1), weights.unbind(1), strict=True):
            x = self.embed(column)
            if not x.is_floating_point():
                return None
            state = self.step(state, x * weight.to(x)[:, None])
        return self.readout(state)

    def describe(self) -> dict[str, Any]:
        state = {name: at.stop - at.start for name, at in self.layout.items()}
        return with_contract(super().describe(), "Recurrent") | {"state": state}

    def with_step(self, step: Callable[[Tensor, Tensor], Tensor]) -> Self:
        """Returns a copy whose `initial` and `readout` take start and end tokens through `step`."""
        changed = copy.copy(self)
        vars(changed)["step"] = step
        return changed

    def stepper(self) -> Stepper:
        """Returns the fastest way to step through symbols when no gradient is needed."""
        return TorchStepper(self)

    def _token_steps(self) -> TokenSteps:
        """A model that reads start or end tokens sets them apart here, so that edits reach them."""
        symbols = len(self.alphabet) if self.vocabulary else 0
        return TokenSteps(self.initial(1), None, None, self.readout, symbols)


def with_contract(facts: dict[str, Any], name: str) -> dict[str, Any]:
    """Adds a stronger contract to a model's description."""
    return facts | {"contract": name, "contracts": [*facts["contracts"], name]}


Contract = TypeVar("Contract", bound=Scorer)


def checked_model(model: object, purpose: str) -> Scorer:
    """Returns a model as it is, and says how to make one of anything else."""
    if not isinstance(model, Scorer):
        raise InputError(
            f"{purpose} needs a model, not a {type(model).__name__}. Pass the `model` of a "
            "training result, nerode.wrap(module, alphabet=...) or nerode.load(path, alphabet=...)."
        )
    return model


def require(model: Scorer, contract: type[Contract], purpose: str) -> Contract:
    """Returns the model if it offers `contract`, and otherwise refuses on behalf of `purpose`."""
    if isinstance(model, contract):
        return model
    needs = "one step at a time on its state" if issubclass(contract, Recurrent) else "its units"
    raise InputError(
        f"{purpose} needs a {contract.__name__} model, which gives access to {needs}, and this "
        f"one does not. {(model if isinstance(model, Scorer) else Scorer)._remedy}"
    )


def symbolic(model: Scorer) -> Vocabulary:
    """Returns the model's vocabulary, and refuses a model that has none."""
    if model.vocabulary is None:
        raise InputError(
            "This model has no alphabet. If it reads symbols, list them in id order with "
            "--alphabet (alphabet=... in Python), as in --alphabet 0,1."
        )
    return model.vocabulary


def encode_each(model: Scorer, words: Sequence[Word | Tensor], purpose: str) -> list[Encoded]:
    """Encodes a user's inputs, and refuses a lone text on behalf of `purpose`."""
    if isinstance(words, str):
        raise InputError(f"{purpose} takes a list of inputs. For one, pass [{words!r}].")
    return [encode(model, word) for word in words]


def encode(model: Scorer, word: Word | Tensor) -> Encoded:
    """Turns one input into the form that `score` reads."""
    if isinstance(word, np.ndarray) and word.dtype.kind in "fiu":
        return torch.from_numpy(word.copy())
    return word if isinstance(word, Tensor) else symbolic(model).encode(word)


def may_look_ahead(model: Scorer) -> bool:
    """Says whether this is a tagger whose tag for a symbol can depend on what follows it."""
    return model.info.task == "tagger" and not isinstance(model, Recurrent)
