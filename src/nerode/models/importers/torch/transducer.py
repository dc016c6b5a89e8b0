"""A user's encoder and decoder, decoding module or function behind the Transducer contract."""

import random
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, cast

import torch
from torch import Tensor, nn

from nerode.base import (
    InputError,
    Vocabulary,
    Word,
    keeping_generators,
    preview,
    user_errors,
)
from nerode.core import (
    CHOOSE_A_PART,
    Decoded,
    Edit,
    Encoded,
    ModelInfo,
    Scorer,
    State,
    Traceable,
    Transducer,
    check_pairs,
    equal_lengths,
    pad_ids,
    step_limit,
    steps_per_batch,
)
from nerode.models.importers.tokens import TokenIds, read_target, read_tokens
from nerode.models.importers.torch.black_box import ONLY_ANSWERS, BlackBoxModel, ModuleSource
from nerode.models.importers.torch.discover import TrialSizes, remembers
from nerode.models.importers.torch.fit import find_forward
from nerode.models.importers.torch.forward import CERTAIN, Forward
from nerode.models.importers.torch.module import module_source, own_copy, wrap_module
from nerode.models.importers.torch.repeatable import keep_where_needed
from nerode.models.importers.torch.routes import layer_sites
from nerode.models.importers.torch.writers import DecodingJob, Writer, writers
from nerode.models.options import ModelOptions, flag
from nerode.models.seq2seq.decoding import BatchSearch, SearchingTransducer, decoded_from, search
from nerode.models.seq2seq.networks.base import DecoderStep
from nerode.models.seq2seq.parts import as_encoder

_MOST_LABELS = 12  # A function with no more answers than this may be naming classes.

_Written = tuple[list[int], list[float]]
"""The ids that were written for one input, and the log-probability of each."""


class _UsersTransducer(SearchingTransducer):
    """Decodes as the user's code does, which is greedily."""

    attends = False

    def _write(
        self, inputs: Sequence[Encoded], steps: int, edits: Sequence[Edit]
    ) -> list[_Written]:
        """Writes at least `steps` ids for each input, unless the end symbol comes before."""
        raise NotImplementedError

    def _searches(
        self,
        inputs: Sequence[Encoded],
        limits: Tensor,
        edits: Sequence[Edit],
        beam: int,
        stop: bool,
        attention: bool,
    ) -> Iterator[tuple[list[int], BatchSearch]]:
        def run(rows: list[int], width: int) -> Iterator[Decoded]:
            batch, most = [inputs[row] for row in rows], limits[rows]
            found = (
                self._greedy(batch, most, edits)
                if width == 1
                else self._beam(batch, most, width, edits)
            )
            for one, steps in zip(found, most.tolist(), strict=True):
                # The user's code stops at the end symbol, so further steps repeat it.
                yield (
                    one
                    if stop
                    else replace(one, ids=one.ids + (self.end,) * (steps - len(one.ids)))
                )

        for rows in equal_lengths(inputs):
            yield rows, partial(run, rows)

    def forced(
        self, inputs: Sequence[Encoded], targets: Sequence[Encoded], *, edits: Sequence[Edit] = ()
    ) -> list[Tensor]:
        raise InputError(
            "This model feeds its outputs back out of sight, so it has neither teacher forcing nor "
            "a beam search. Wrap an (encoder, decoder) pair whose decoder takes one token a call."
        )

    @property
    def encoder(self) -> Traceable:
        return as_encoder(self, self._encoder)

    @property
    def _encoder(self) -> Traceable:
        """Gives the logits of the first output step."""
        raise NotImplementedError

    def decoder(self, word: Word) -> Traceable:
        raise InputError(
            "Opening the decoder needs a built-in one, and this model decodes with your code. "
            "Build one from its weights with nerode.encoder_decoder."
        )

    def _greedy(
        self, inputs: Sequence[Encoded], limits: Tensor, edits: Sequence[Edit]
    ) -> Iterator[Decoded]:
        written = self._write(inputs, int(limits.max()), edits)
        for (ids, scores), most in zip(written, limits.tolist(), strict=True):
            length = ids.index(self.end) if self.end in ids else len(ids)
            steps = min(length + 1, most)
            yield decoded_from(ids[:steps], self.target, sum(scores[:steps]))

    def _beam(
        self, inputs: Sequence[Encoded], limits: Tensor, beam: int, edits: Sequence[Edit]
    ) -> Iterator[Decoded]:
        """The decoder's state is out of reach, so each step is forced again from the start."""

        def advance(rows: Tensor, state: State, ids: Tensor | None, time: int) -> DecoderStep:
            written = state[0] if ids is None else torch.cat([state[0], ids[:, None]], 1)
            # The search ignores what follows an end symbol.
            targets = written.where(written != self.end, 0).tolist()
            logits = self.forced([inputs[row] for row in rows], targets, edits=edits)
            return DecoderStep(torch.stack([it[-1] for it in logits]), (written,))

        first = (torch.zeros(len(inputs), 0, dtype=torch.long),)
        found = search(advance, first, limits, first[0].device, beam=beam, stop=True)
        for row, (steps, score) in enumerate(zip(found.lengths, found.scores, strict=True)):
            yield decoded_from(found.ids[row, :steps].tolist(), self.target, float(score))


class _ModuleTransducer(_UsersTransducer):
    """Its sites are those of the recurrent layers that read the input."""

    def __init__(
        self, source: ModuleSource, target: TokenIds, options: ModelOptions, notes: list[str]
    ) -> None:
        assert source.tokens is not None
        self._writer, self._options = cast(Writer, source.forward.module), options
        self.vocabulary = source.tokens.vocabulary
        self._rows, self.target = list(target.rows), target.vocabulary
        self.outputs, self.predicts_end = self.end + 1, self._writer.job.end is not None
        # Any special token ends an output.
        self._ids = torch.full((source.forward.outputs,), self.end)
        self._ids[self._rows] = torch.arange(self.end)
        empty = (self._ids == self.end) * CERTAIN
        self._source = replace(source, empty=None if source.takes_empty() else empty)
        self._layers = layer_sites(self._source)
        self.sites = self._layers.sites if self._layers else {}
        self.gate_sites = self._layers.gate_sites if self._layers else ()
        self._can_force = self._writer.can_force(lambda: source([[0] * source.forward.shortest]))
        if self._source.empty is not None:
            notes = [*notes, "It cannot read the empty string, whose output is taken to be empty."]
        self.info = ModelInfo(
            origin="module",
            assumptions=(*notes, *source.tokens.assumptions),
            parameters=sum(weights.numel() for weights in self._writer.parameters()),
            judges_empty=self._source.empty is None,
            why_not_recurrent=CHOOSE_A_PART,
        )

    @cached_property
    def _encoder(self) -> Traceable:
        with keeping_generators():
            return cast(Traceable, wrap_module(self._writer, self._options))

    def score(self, inputs: Sequence[Encoded]) -> Tensor:
        return self._ours(self._source(inputs))

    def record(
        self,
        inputs: Sequence[Encoded],
        edits: Sequence[Edit] = (),
        sites: Collection[str] | None = None,
    ) -> tuple[Tensor, dict[str, Tensor]]:
        if self._layers is None:
            return self.score(inputs), {}
        logits, recorded = self._layers.record(inputs, edits, sites)
        return self._ours(logits), recorded

    def _ours(self, logits: Tensor) -> Tensor:
        """Orders the user's classes as our symbols, with the end symbol last."""
        ends = logits.masked_fill((self._ids != self.end).to(logits.device), -(CERTAIN**3))
        return torch.cat([logits[..., self._rows], ends.amax(-1, keepdim=True)], -1)

    def forced(
        self, inputs: Sequence[Encoded], targets: Sequence[Encoded], *, edits: Sequence[Edit] = ()
    ) -> list[Tensor]:
        if not self._can_force:
            return super().forced(inputs, targets)
        check_pairs(inputs, targets)
        self._check_edits(edits)
        found: dict[int, Tensor] = {}
        for rows in equal_lengths(inputs, self._most_rows):
            ids = pad_ids([targets[row] for row in rows], self.end)[0]
            steps, theirs = ids.shape[1] + 1, torch.tensor(self._rows)[ids]
            logits = self._logits([inputs[row] for row in rows], steps, edits, theirs)
            # An output ends where the module stops writing.
            ending = CERTAIN * torch.eye(self.outputs)[-1].expand(len(rows), steps, -1)
            found |= dict(zip(rows, torch.cat([logits, ending], 1), strict=True))
        return [found[row][: len(one) + 1] for row, one in enumerate(targets)]

    def _write(
        self, inputs: Sequence[Encoded], steps: int, edits: Sequence[Edit]
    ) -> list[_Written]:
        found = []
        for rows in equal_lengths(inputs, self._most_rows):
            logits = self._logits([inputs[row] for row in rows], steps, edits)
            scores, ids = logits.log_softmax(-1).max(-1)
            ending = [] if self.predicts_end and logits.shape[1] else [self.end]
            pairs = zip(ids.tolist(), scores.tolist(), strict=True)
            found += [(own + ending, each) for own, each in pairs]
        return found

    def _most_rows(self, length: int) -> int:
        """A batch must go in one call, which also holds the scores of the steps that it writes."""
        most = self._source.forward.most_rows(8 * length + 16)
        return min(most, steps_per_batch(4 * self.outputs * step_limit(length)))

    def _logits(
        self,
        batch: Sequence[Encoded],
        steps: int,
        edits: Sequence[Edit],
        forced: Tensor | None = None,
    ) -> Tensor:
        """Returns the (batch, steps, outputs) logits. The module may take more or fewer steps."""
        if not len(batch[0]) and not self.info.judges_empty:
            return torch.zeros(len(batch), 0, self.outputs)
        job = self._writer.job
        job.steps, job.forced = max(steps, DecodingJob.steps + 1), forced
        try:
            with torch.no_grad():
                self.record(batch, edits, ()) if edits else self._source(batch)
            written = cast(Tensor, job.written)[: len(batch)]
        finally:
            job.steps, job.forced, job.written = DecodingJob.steps, None, None
        return self._ours(self._source.scale.to_logits(written)).cpu()


def wrap_decoding(parts: Sequence[nn.Module], options: ModelOptions) -> Transducer:
    """Opens an (encoder, decoder) pair, or one module that decodes."""
    tokens, target = _needed(read_tokens(options)), _needed(read_target(options))
    job = DecodingJob(target.start, target.end)
    forward, fitted, note = _find_writer(list(parts), job, tokens, options)
    if forward.outputs != target.size:
        raise InputError(
            f"It writes one of {forward.outputs:,} symbols at each step, and {target.size:,} "
            f"are named. List them in id order with {flag('target_alphabet')}."
        )
    notes = [note, *keep_where_needed(forward.module)]
    if options.target_alphabet is None:
        notes.append(
            f"It writes the symbols that it reads. If not, pass {flag('target_alphabet')}."
        )
    return _ModuleTransducer(
        module_source(forward, fitted, options.returns), target, options, notes
    )


def _find_writer(
    parts: list[nn.Module], job: DecodingJob, tokens: TokenIds, options: ModelOptions
) -> tuple[Forward, TokenIds | None, str]:
    """Takes the likeliest first state that works, and a call that takes a batch if there is one."""
    errors = []
    for ways in writers(parts, job):
        alone = []
        for writer, note in ways:
            try:
                forward, fitted = find_forward(own_copy(writer, options), tokens, TrialSizes())
            except InputError as error:
                errors.append(error)
                continue
            if forward.order != "batch first" or not remembers(forward):
                continue
            run = partial(forward, forward.sample(1, forward.shortest))
            if cast(Writer, forward.module).needs_learned_state(run):
                break
            if forward.batched:
                return forward, fitted, note
            alone.append((forward, fitted, note))
        if alone:
            return alone[0]
    raise InputError(
        "No way to call it wrote an output that depends on the input. Wrap a function from "
        f"string to string instead. {errors[0] if errors else ''}".strip()
    )


def _needed(tokens: TokenIds | None) -> TokenIds:
    if tokens is None:
        raise InputError(f"A transducer needs an alphabet. List it with {flag('alphabet', 'a,b')}.")
    return tokens


class _FunctionTransducer(_UsersTransducer):
    """A black box: it has no sites."""

    def __init__(
        self, function: Callable[[str], str], vocabulary: Vocabulary, target: Vocabulary
    ) -> None:
        self._function, self.vocabulary, self.target = function, vocabulary, target
        self.outputs, self.sites = self.end + 1, {}
        self.info = ModelInfo(
            origin="black box",
            assumptions=("It is a function from string to string, and shows only its outputs.",),
            why_not_recurrent=f"{ONLY_ANSWERS.capitalize()}.",
        )

    @property
    def _encoder(self) -> Traceable:
        return cast(
            Traceable,
            BlackBoxModel(self.score, self.vocabulary, self.outputs, ONLY_ANSWERS, (), True),
        )

    def score(self, inputs: Sequence[Encoded]) -> Tensor:
        first = torch.tensor([ids[0] for ids, _ in self._write(inputs, 1, ())], dtype=torch.long)
        return CERTAIN * torch.eye(self.outputs)[first]

    def record(
        self,
        inputs: Sequence[Encoded],
        edits: Sequence[Edit] = (),
        sites: Collection[str] | None = None,
    ) -> tuple[Tensor, dict[str, Tensor]]:
        return self.score(inputs), {}

    def _write(
        self, inputs: Sequence[Encoded], steps: int, edits: Sequence[Edit]
    ) -> list[_Written]:
        found: list[_Written] = []
        with keeping_generators(), torch.no_grad():
            for ids in inputs:
                text = self.vocabulary.join(self.vocabulary.decode(ids))
                with user_errors("The function"):
                    output = self._function(text)
                found.append(([*self._encoded(output, text), self.end], []))
        return found

    def _encoded(self, output: str, text: str) -> list[int]:
        """A symbol outside the target is refused, since the unknown token would hide it."""
        target = self.target
        with suppress(InputError, TypeError):
            if target.unknown is None or {*target.unknown_in(output)} <= {target.unknown}:
                return target.encode(output)
        raise InputError(
            f"The function wrote {output!r:.60} for {text!r:.60}, which is no string of "
            f"{preview(target.symbols)}. List all that it writes with {flag('target_alphabet')}."
        )


def wrap_rewriting(function: Callable[[Any], Any], options: ModelOptions) -> Scorer | None:
    """Opens a function from string to string, or returns None if it writes none."""
    if options.alphabet is None and options.task != "transducer":
        return None
    vocabulary, rng = _needed(read_tokens(options)).vocabulary, random.Random(0)
    texts = [vocabulary.join(rng.choices(vocabulary.symbols, k=1 + at // 4)) for at in range(64)]
    try:
        with user_errors("The function"):
            if not isinstance(function(texts[-1]), str):
                return None
            outputs = {str(function(text)) for text in texts}
    except InputError:
        if options.task == "transducer":
            raise
        return None
    if options.task is None and len(outputs) <= _MOST_LABELS:
        raise InputError(
            f"The function returned {preview(sorted(outputs))}. If those are classes, return a "
            f"score for each. If it rewrites its input, pass {flag('task', 'transducer')}."
        )
    if options.target_alphabet is not None:
        target = _needed(read_target(options)).vocabulary
    else:  # Unlike a module, it may write symbols that it does not read.
        split = Vocabulary.of(vocabulary.symbols, unknown=vocabulary.unknown).tokenize
        seen = sorted({it for text in outputs for it in split(text)})
        symbols = [*dict.fromkeys([*vocabulary.symbols, *seen])]
        target = Vocabulary.of(symbols, unknown=vocabulary.unknown)
    return _FunctionTransducer(function, vocabulary, target)
