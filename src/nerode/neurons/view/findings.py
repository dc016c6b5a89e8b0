"""An analysis of neurons in words, for the page and the terminal alike."""

from collections.abc import Sequence
from statistics import median

from nerode.base import label, percent, plural, proportion_error, visible
from nerode.neurons.ablation.curves import Ablation
from nerode.neurons.ablation.measures import rises_with_damage
from nerode.neurons.ablation.steering import Steering
from nerode.neurons.ranking.probing import Probing
from nerode.neurons.result import Neurons
from nerode.report import URGENT, Finding, quoted_token

RANKINGS = {
    "probe": "the probe's weights",
    "probeless": "the distance between the tags' means",
    "max-corr": "their best match in any other model",
    "min-corr": "their best match in every other model",
    "variance": "variance",
    "mean": "distance from their mean",
    "random": "chance",
}
METRICS = {
    "accuracy": "accuracy",
    "perplexity": "perplexity with the state reset for each input",  # `evaluate` may carry it on.
    "bleu": "BLEU",
    "agreement": "agreement with the intact model",
    "squared_change": "mean squared change of the outputs",
}
_NAMED, _COMMON_TAG, _FEW_TESTED = 5, 20, 200
_LOW_SELECTIVITY, _SMALL_GAIN, _WELL_MATCHED, _ABLATED_SHARE = 0.1, 0.02, 0.8, 0.2
_LEAST_DAMAGE = 0.01  # Of a score. Less may be rounding, or one input's luck.


def score(metric: str, value: float) -> str:
    """Writes a value of an ablation's metric."""
    if metric in ("accuracy", "agreement"):
        return percent(value)
    return f"{value:,.1f}" if 10 <= value < 1e6 else f"{value:.3g}"


def neuron_names(result: Neurons, neurons: Sequence[int], most: int = _NAMED) -> str:
    """Lists the first few neurons by name."""
    listed = ", ".join(visible(result.name(neuron)) for neuron in neurons[:most])
    return listed + ", ..." * (len(neurons) > most)


def findings(result: Neurons) -> list[Finding]:
    """States what the neurons carry, which ones do, and whether the network uses them."""
    found = []
    if (probe := result.probe) is not None:
        found += [_probe(probe, result.row), *_controls(probe)]
    elif (concept := result.settings.get("tag")) and result.unchecked:
        headline = f"Whether the neurons carry {_concept(concept)} was not checked."
        found.append(Finding(headline, "The probe did not finish.", priority=20))
    found.append(_ranking(result))
    if probe is not None:
        found += [*_subsets(result, probe), *_spread(probe, result.row)]
    if result.correlation:
        found.append(_correlation(result))
    if result.ablations:
        name = next(
            name for name in (result.ranked_by, *result.ablations) if name in result.ablations
        )
        found.append(_ablation(result, name, result.ablations[name]))
    if result.steering:
        found.append(_steering(max(result.steering, key=lambda one: one.changed)))
    return found


def _probe(probe: Probing, row: str) -> Finding:
    tested = probe.split["test"]
    detail = f"One tag for all gets {percent(probe.commonest)}"
    if row == "word":
        detail += f", and giving each word its most common tag {percent(probe.majority)}"
    detail += (
        f". There are {plural(len(probe.tags), 'tag')}, and the test has "
        f"{plural(tested, f'held-out {row}')}"
    )
    concept, accuracy = _concept(probe.concept), percent(probe.accuracy)
    headline = f"A linear probe reads {concept} from the neurons with {accuracy} accuracy."
    if tested < _FEW_TESTED:
        detail += ", too few for a firm figure"
        headline = (
            f"Too few {row}s were held out to judge the probe for {concept}: it gets {accuracy} of "
            f"{tested:,}."
        )
    elif not _beats(probe, probe.commonest):
        headline = f"A linear probe for {concept} gets {accuracy}, no better than one tag for all."
    elif probe.accuracy < probe.majority:
        headline = headline.replace("accuracy.", "accuracy, less than the word alone gives.")
    adverse = probe.accuracy < probe.majority or not _beats(probe, probe.commonest)
    return Finding(headline, f"{detail}.", "probe", adverse, priority=50)


def _concept(name: str) -> str:
    return "the tags" if name == "tag" else label(name, 60)


def _beats(probe: Probing, baseline: float) -> bool:
    """Says whether the probe is ahead by more than two standard errors of the difference."""
    error = proportion_error(probe.split["test"], probe.accuracy, baseline)
    return probe.accuracy - baseline > 2 * error


def _controls(probe: Probing) -> list[Finding]:
    found = []
    if (control := probe.control) is not None:
        low = control.selectivity < _LOW_SELECTIVITY
        task = "a random tag for each word" if control.kind == "word_types" else "shuffled tags"
        detail = f"On {task}, the same probe gets {percent(control.accuracy)}."
        if low and control.kind == "word_types":
            detail += " So it may only be telling words apart."
        headline = f"Its selectivity is {_points(control.selectivity)}."
        found.append(Finding(headline, detail, "probe", adverse=low, priority=40 * low))
    if probe.untrained is not None:
        gain = probe.accuracy - probe.untrained
        headline = f"Training the network adds {_points(gain)}."
        unclear = gain < _SMALL_GAIN or not _beats(probe, probe.untrained)
        if gain < _SMALL_GAIN:
            headline = "An untrained network does about as well, or better."
        elif unclear:
            headline = "The test is too small to tell the network from an untrained one."
        detail = f"With random weights in the network, the probe gets {percent(probe.untrained)}."
        found.append(Finding(headline, detail, "probe", adverse=unclear, priority=40 * unclear))
    return found


def _points(difference: float) -> str:
    return f"{100 * difference:.1f} points"


def _ranking(result: Neurons) -> Finding:
    count = len(result.ranking)
    if result.constant == count:
        detail = f"All {count:,} are constant on these inputs, so their order means nothing."
        return Finding("No neuron varies.", detail, "neurons", adverse=True, priority=URGENT)
    best = result.ranking[: min(_NAMED, count - result.constant)]
    detail = f"{plural(count, 'neuron')} were ranked on {plural(result.tokens, result.row)}."
    if result.constant:
        detail += f" Constant ones, {result.constant:,} in all, come last."
    if result.unknown_rate:
        detail += f" The model read {percent(result.unknown_rate)} of the words as unknown."
    headline = (
        f"Ranked by {RANKINGS[result.ranked_by]}, the first are {neuron_names(result, best)}."
    )
    return Finding(headline, detail, "neurons", priority=0 if result.probe else 15)


def _subsets(result: Neurons, probe: Probing) -> list[Finding]:
    if result.ranked_by not in probe.subsets:
        return []
    kept = probe.subsets[result.ranked_by][0]
    headline = (
        f"Retrained on the top {plural(kept.neurons, 'neuron')} alone, it gets "
        f"{percent(kept.retrained_top)}; on as many from the bottom, "
        f"{percent(kept.retrained_bottom)}."
    )
    detail = (
        f"With the others only masked, it gets {percent(kept.masked_top)} and "
        f"{percent(kept.masked_bottom)}."
    )
    to_beat = kept.retrained_bottom
    if result.ranked_by != "random" and "random" in probe.subsets:
        chance = probe.subsets["random"][0].retrained_top
        detail += f" Retrained on random ones, {percent(chance)}."
        to_beat = max(to_beat, chance)
    return [Finding(headline, detail, "subsets", adverse=kept.retrained_top <= to_beat)]


def _spread(probe: Probing, row: str) -> list[Finding]:
    tags = [tag for tag in probe.tags if tag.words >= _COMMON_TAG and tag.spread]
    if len({tag.spread for tag in tags}) < 2 or not _beats(probe, probe.commonest):
        return []
    narrow, wide = (pick(tags, key=lambda tag: tag.spread) for pick in (min, max))
    headline = (
        f"The most spread-out tag is {quoted_token(wide.tag)}, on "
        f"{plural(wide.spread, 'neuron')}, and the least is {quoted_token(narrow.tag)}, on "
        f"{narrow.spread:,}."
    )
    detail = (
        f"Those hold {percent(probe.mass)} of the tag's weight. Tags of under {_COMMON_TAG} {row}s "
        "are not compared."
    )
    return [Finding(headline, detail, "tags")]


def _correlation(result: Neurons) -> Finding:
    own = result.correlation[0]
    anywhere, everywhere = (
        sum(value >= _WELL_MATCHED for value in scores) for scores in (own.max_corr, own.min_corr)
    )
    headline = (
        f"Of {plural(len(own.max_corr), 'neuron')}, {anywhere:,} correlate at {_WELL_MATCHED} or "
        "more with one in another model."
    )
    detail = (
        f"The best match is {max(own.max_corr):.3f}, and the median {median(own.max_corr):.3f}."
    )
    if len(result.models) > 2:
        detail += f" Those with such a match in every other model number {everywhere:,}."
    return Finding(headline, detail, "correlation")


def _ablation(result: Neurons, name: str, ablation: Ablation) -> Finding:
    wanted, metric = _ABLATED_SHARE * len(result.ranking), ablation.metric
    at = min(range(1, len(ablation.counts)), key=lambda at: abs(ablation.counts[at] - wanted))
    sign = 1 if rises_with_damage(metric) else -1
    others = {"from the bottom": ablation.bottom[at]} if ablation.bottom else {}
    if name != "random" and "random" in result.ablations:
        others["at random"] = result.ablations["random"].top[at]
    rivals = ablation.top[0], *others.values()
    worst = all(sign * (ablation.top[at] - it) > _LEAST_DAMAGE * abs(it) for it in rivals)
    before, after = score(metric, ablation.top[0]), score(metric, ablation.top[at])
    effect = f"takes {METRICS[metric]} from {before} to {after}"
    if before == after:
        effect = f"leaves {METRICS[metric]} at {before}"
    headline = (
        f"Zeroing the top {plural(ablation.counts[at], 'neuron')} of the {name} ranking {effect}."
    )
    compared = (f"as many {how} give {score(metric, it)}" for how, it in others.items())
    detail = f"On {plural(len(result.interventions), 'input')}, "
    detail += f"{', and '.join(compared) or 'no other neurons were zeroed for comparison'}."
    shown = worst and bool(others)
    if not shown:
        detail += " So this does not show that the network relies on the top ones."
    priority = 0 if result.probe else 45 if shown else 25
    return Finding(headline, detail, "ablation", adverse=not shown, priority=priority)


def _steering(steering: Steering) -> Finding:
    headline = (
        f"Holding {visible(steering.unit)} at {steering.value:g} changes the output on "
        f"{percent(steering.changed)} of {plural(steering.inputs, 'input')}."
    )
    detail = "No output's mean moves, to three digits."
    shift = next(iter(steering.shifts), None)
    if shift and f"{shift.before:.3g}" != f"{shift.after:.3g}":
        detail = (
            f"The output that moves most is {quoted_token(shift.output)}, from {shift.before:.3g} "
            f"to {shift.after:.3g} on average."
        )
    return Finding(headline, detail, "steering")
