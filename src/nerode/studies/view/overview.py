"""The tables and figures that any step gets: mean and spread, and every single run."""

from collections.abc import Iterator
from functools import partial
from itertools import count
from typing import TYPE_CHECKING

from nerode.base import Value, label
from nerode.report import BLUE, INK, MARKERS, PALETTE, Chart, Table
from nerode.studies.results import Runs

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

_MOST_LINES = 7
_MOST_PANELS = 12
_MOST_DOT_ROWS = 40
_HEADLINES = ("accuracy", "test_accuracy", "dev_accuracy", "fidelity")


def means_table(step: str, runs: Runs) -> Table:
    """One row for each group of runs that differ only in their seed."""
    axes = runs.conditions()
    metrics = [metric for metric in runs.metrics() if runs.values(metric)]
    rows = [
        [*map(str, key), len(group), *(_mean(group, metric) for metric in metrics)]
        for key, group in runs.by(*axes).items()
    ]
    note = "Mean ± sample standard deviation over seeds. No ± means one run, or no spread."
    return Table(f"{step} means", [*axes, "runs", *metrics], rows, note=note, wraps=False)


def every_run_table(step: str, runs: Runs) -> Table:
    """One row for each run, whatever its status."""
    axes, metrics = runs.axes(), runs.metrics()
    rows = [
        [
            *(str(run.point[axis]) for axis in axes),
            "unconverged" if run.status == "done" and not run.converged else run.status,
            *(run.metrics.get(metric) for metric in metrics),
            run.cpu_seconds and round(run.cpu_seconds, 1),
            run.id,
        ]
        for run in runs.all
    ]
    columns = [*axes, "status", *metrics, "CPU seconds", "id"]
    return Table(f"{step} runs", columns, rows, wraps=False)


def charts(prefix: str, runs: Runs) -> Iterator[Chart]:
    """Yields a figure for the step's main metric, and one for each curve."""
    names = (f"{prefix}-{number}" for number in count())
    axes = [axis for axis in runs.conditions() if len(runs.by(axis)) > 1]
    groups = {_label(axes, key): group for key, group in runs.by(*axes).items()}
    numeric = [metric for metric in (*_HEADLINES, *runs.metrics()) if runs.values(metric)]
    if numeric and len(groups) <= _MOST_DOT_ROWS:
        caption = f"{numeric[0]}: a dot for each run, and a bar at the mean."
        draw = partial(draw_dots, groups=groups, metric=numeric[0])
        yield Chart.captioned(next(names), caption, draw, (4.8, 0.9 + 0.26 * len(groups)))
    for metric in dict.fromkeys(name for run in runs for name in run.curves):
        # The last axes vary within a panel, and the first ones from panel to panel.
        cut = next(n for n in range(len(axes) + 1) if len(runs.by(*axes[n:])) <= _MOST_LINES)
        panels = runs.by(*axes[:cut])
        for key, panel in panels.items() if len(panels) <= _MOST_PANELS else ():
            own = panel.by(*axes[cut:], among=runs)
            lines = {_label(axes[cut:], key): it for key, it in own.items()}
            title = f" for {_label(axes[:cut], key)}" if cut else ""
            caption = f"{metric}{title}: a thin line for each run, and a thick one for the mean."
            draw = partial(_draw_panel, lines=lines, metric=metric)
            yield Chart.captioned(next(names), caption, draw)


def draw_dots(figure: "Figure", groups: dict[str, Runs], metric: str) -> None:
    """Draws one row of dots for each group."""
    axes = figure.subplots()
    for row, group in enumerate(groups.values()):
        values = group.values(metric)
        axes.plot(values, [row] * len(values), "o", color=BLUE, alpha=0.55)
        axes.plot([group.mean(metric)], [row], "|", color=INK, markersize=12)
    axes.set_yticks(range(len(groups)), list(groups))
    axes.set(xlabel=metric, ylim=(len(groups) - 0.5, -0.5))
    axes.ticklabel_format(axis="x", useOffset=False)
    axes.locator_params(axis="x", nbins=4)


def draw_curves(
    axes: "Axes", lines: dict[str, Runs], metric: str, *, each: bool = True
) -> list["Line2D"]:
    """Draws each group's mean curve under its name and, if `each`, its single runs behind it.

    An empty group is not drawn, but keeps its color, so that panels agree.
    """
    drawn = []
    for index, (name, group) in enumerate(lines.items()):
        lap, place = divmod(index, len(PALETTE))  # A color that repeats gets another marker.
        color, marker = PALETTE[place], MARKERS[(place + lap) % len(MARKERS)]
        for curve in (run.curves[metric] for run in group if metric in run.curves):
            axes.set_xlabel(curve.along)
            if each:
                axes.plot(curve.x, curve.y, color=color, linewidth=0.6, alpha=0.4)  # type: ignore[arg-type]
        xs, means = group.curve(metric)
        if xs:
            every = len(xs) // 8 + 1
            drawn += axes.plot(xs, means, color=color, marker=marker, markevery=every, label=name)
    axes.set_ylabel(metric)
    return drawn


def _draw_panel(figure: "Figure", lines: dict[str, Runs], metric: str) -> None:
    axes = figure.subplots()
    drawn = draw_curves(axes, lines, metric)
    if drawn and len(lines) > 1:
        axes.legend(drawn, [str(line.get_label()) for line in drawn])
    axes.ticklabel_format(axis="y", useOffset=False)


def _mean(group: Runs, metric: str) -> str:
    values = group.values(metric)
    if values and all(isinstance(value, bool) for value in values):
        return f"{sum(values)} of {len(values)}"
    return group.text(metric) + (f" (in {len(values)})" if 0 < len(values) < len(group) else "")


def _label(axes: list[str], key: tuple[Value, ...]) -> str:
    parts = (
        it if isinstance(it, str) else f"{axis} {it}" for axis, it in zip(axes, key, strict=True)
    )
    return ", ".join(label(part, 24) for part in parts) or "all runs"
