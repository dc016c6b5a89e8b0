"""The entry point: every analysis of neurons that applies to the models and the data."""

from collections.abc import Sequence

from nerode.base import Context, Status, verb
from nerode.data import LabeledTexts
from nerode.neurons.choices import Choices, Source
from nerode.neurons.result import Neurons
from nerode.neurons.run import NeuronsRun
from nerode.neurons.settings import NeuronsSettings

_MANY_UNKNOWN = 0.3


@verb(NeuronsSettings, positional=["data", "tag"], without=["activations"])
def analyze(
    models: Source | Sequence[Source], settings: NeuronsSettings, context: Context
) -> Neurons:
    """Ranks a network's neurons, and tests whether they carry a concept and whether it uses them.

    `data` may also be a list of texts or of lists of words, or `read_sentences(...)`. `tag` may be
    an automaton, and `steer` a mapping from neurons to values.

    Args:
        models: A `Traceable` model, which is left unchanged; or activations, as for
            `read_activations`; or a list of these. The first is analyzed, and with any others it
            is also ranked by cross-model correlation.

    Returns:
        The rankings and their tests. After the time limit or Ctrl-C, those that were finished.

    Raises:
        InputError: If a model is a black box, or the data or an argument does not fit it.
    """
    context.progress("Reading the corpus")
    choices = Choices.of(models, settings, context)
    run = NeuronsRun(choices, settings, context)
    run.rank()
    run.test()
    first, trials = run.activations, choices.trials
    intervened = trials is not None and bool(run.ablations or run.steering)
    return Neurons(
        remedy=_remedy(context.stopped_by, run),
        data=first.sentences.name,
        models=tuple(choices.names),
        tokens=first.sentences.tokens,
        sentences=len(first.sentences),
        sites=first.sites,
        constant=run.constant,
        unknown_rate=first.unknown_rate,
        ranked_by=run.main,
        ranking=tuple(run.rankings[run.main].tolist()),
        accuracy=run.probing.accuracy if run.probing else None,
        probe=run.probing,
        rankings={
            name: tuple(run.rankings[name].tolist())
            for name in choices.rankings
            if name in run.rankings
        },
        correlation=run.correlation,
        ablations=run.ablations,
        steering=tuple(run.steering),
        interventions=trials.texts if trials and intervened else (),
        top=run.top,
        excerpts=run.excerpts,
        seconds=context.elapsed,
        row=first.sentences.row,
        notes=(*run.notes, *([trials.note] if trials and intervened else [])),
        settings={"store": None, "tag": choices.concept.name if choices.concept else None},
    )


def _remedy(stopped_by: Status | None, run: NeuronsRun) -> str | None:
    if stopped_by is Status.TEST_FAILED:
        return "Some tests could not be done, and the notes say why."
    if stopped_by:
        return None  # `ended` gives that of a limit.
    if run.constant == run.activations.layout.size:
        return "No neuron varies on these inputs. Check the weights, the tokenizer and the corpus."
    if run.activations.unknown_rate > _MANY_UNKNOWN:
        return "Many words are unknown to the model. Check --tokenizer, or use text like its own."
    if run.probing is None and not run.correlation:
        labeled = isinstance(run.activations.sentences.corpus, LabeledTexts)
        example = " (--tag label is each text's own label)" * labeled
        return f"Name a concept with --tag{example}, or add models trained from other seeds."
    return None
