"""The report of a comparison of two real-valued networks."""

import numpy as np
from matplotlib.figure import Figure

from nerode.base import Status, label, percent, plural
from nerode.report import Chart, Finding, Report, Section, Table, quoted_token
from nerode.workflows.comparison.series import Behavior, SeriesComparison

_MOST_OUTPUTS = 20


def report(result: SeriesComparison) -> Report:
    """Returns the whole report."""
    columns = "output", "RMS difference", "largest", "spread of the first", "correlation"
    rows = [
        (it.name, it.difference, it.largest, it.spread, it.correlation) for it in result.outputs
    ]
    when = "At each step" if result.each_step else "After the last step"
    outputs = Table("outputs", columns, rows[:_MOST_OUTPUTS], title=when)
    known = [{it.condition: it for it in side} for side in result.regimes]
    cells = [(at, *(_described(it.get(at)) for it in known)) for at in known[0] | known[1]]
    regimes = Table("regimes", ["condition", *map(label, result.names)], cells) if cells else None
    sections = [
        Section("outputs", "Outputs", [outputs, _traces(result)]),
        Section("regimes", "Regimes", [regimes]) if regimes else None,
    ]
    found = [_outputs(result), *_regimes(*known)]
    title = " and ".join(result.names)
    return Report("Comparison report", title, found, sections, terminal=[outputs, regimes])


def _outputs(result: SeriesComparison) -> Finding:
    on, worst = plural(result.inputs, "input"), max(result.outputs, key=lambda it: it.difference)
    detail = f"The largest difference is {max(it.largest for it in result.outputs):.3g}."
    if result.agreement is not None:
        detail += f" They give the same class on {percent(result.agreement)}."
    if result.not_finite:
        detail += f" Left out {result.not_finite:,} more, on which an output is not finite."
    if result.only_one_finite:
        some = plural(result.only_one_finite, "input")
        headline = f"On {some}, an output is finite in one network and not in the other."
        return Finding(headline, f"Compared {on}. {detail}", "outputs")
    if result.within_rounding or result.status is Status.NO_DIFFERENCE_FOUND:
        return Finding(f"Their outputs agree on {on}, apart from rounding.", detail, "outputs")
    headline = (
        f"On {on}, output {label(worst.name)} differs by {worst.difference:.3g} (root mean "
        f"square), against a spread of {worst.spread:.3g}."
    )
    return Finding(headline, detail, "outputs")


def _regimes(first: dict[str, Behavior], second: dict[str, Behavior]) -> list[Finding]:
    if not (shared := [name for name in first if name in second]):
        return []
    differences = [
        Finding(
            f"Under the condition {quoted_token(name)}, their regimes differ.",
            f"The first: {_described(first[name])}. The second: {_described(second[name])}.",
            "regimes",
        )
        for name in shared
        if first[name].regime is not second[name].regime
    ]
    same = f"They have the same regime under the {plural(len(shared), 'condition')} tested."
    return differences or [Finding(same, evidence="regimes")]


def _described(found: Behavior | None) -> str | None:
    if found is None:
        return None
    period = "" if found.period is None else f" of {found.period:.4g} steps"
    return f"{found.regime}{period}, Lyapunov exponent {found.lyapunov:+z.3g}"


def _traces(result: SeriesComparison) -> Chart:
    traces = np.array(result.traces)
    steps = result.traced_from + np.arange(traces.shape[1])
    outputs = result.traced_outputs or range(traces.shape[2])

    def draw(figure: Figure) -> None:
        column = figure.subplots(traces.shape[2], sharex=True, squeeze=False)[:, 0]
        for at, axes in enumerate(column):
            lines = axes.plot(steps, traces[0, :, at], "-", steps, traces[1, :, at], "--")
            axes.set(ylabel=f"output {label(result.outputs[outputs[at]].name)}")
        axes.set(xlabel="step")
        figure.legend(lines, [label(it) for it in result.names], loc="outside upper right", ncols=2)

    described = "Both networks' outputs on the input where they differ most"
    described += ", of those where both are finite" * bool(result.not_finite)
    return Chart("traces", described, draw, (4.8, 1.8 + traces.shape[2]), f"{described}.")
