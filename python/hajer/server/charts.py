"""Where the points of a trend lie."""

from typing import NamedTuple

from hajer.server.runs import StoredRun


class Point(NamedTuple):
    """`x` and `y` are percentages of the plot, from its top left."""

    x: float
    y: float
    value: float
    run: StoredRun


class Trend(NamedTuple):
    points: list[Point]
    low: float
    high: float


def pass_rates(runs: list[StoredRun]) -> Trend:
    values = [(100 * run.summary["passed"] / run.summary["total"], run) for run in runs if not run.summary["partial"]]
    lowest = min((value for value, _ in values), default=0)
    return _trend(values, min(lowest // 10 * 10, 90), 100)


def costs(runs: list[StoredRun]) -> Trend:
    whole = [run for run in runs if not run.summary["partial"] and not run.summary["replayed"]]
    values = [(cost, run) for run in whole if (cost := run.summary["cost"]) is not None]
    amounts = [0.0, *(value for value, _ in values)]
    return _trend(values, min(amounts), max(amounts))


def _trend(values: list[tuple[float, StoredRun]], low: float, high: float) -> Trend:
    points = []
    for place, (value, run) in enumerate(values):
        x = 100 * place / (len(values) - 1) if len(values) > 1 else 50
        points.append(Point(round(x, 2), round(100 - 100 * (value - low) / (high - low or 1), 2), value, run))
    return Trend(points, low, high)
