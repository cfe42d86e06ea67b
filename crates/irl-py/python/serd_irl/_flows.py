"""Where trips go: the flows of a demand table, and the likeliest routes of one trip."""

from __future__ import annotations

import json
from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import Any, NamedTuple, Unpack

import pandas as pd

from . import _native, _network, _tables
from ._apply import subject
from ._errors import warn
from ._labels import text
from ._model import Model
from ._options import Overrides, label, labels
from ._problem import Problem
from ._results import Printed
from ._shapes import Path
from ._tables import Table


class Totals(NamedTuple):
    """A forecast that another is compared with, or the change from it."""

    flows: pd.Series[float]
    steps: float
    total_value: float
    """A change is over the trips that have a route both before and after."""
    unserved_trips: float


class Flows(Printed[_native.Forecast]):
    """The expected flows of a demand, after any closure. On a network, states are its links."""

    def __init__(self, native: _native.Forecast, problem: Problem) -> None:
        self._native = native
        self._problem = problem

    @cached_property
    def table(self) -> pd.DataFrame:
        """The table of `irl flows --out`, with a row for each state."""
        return self._problem._frame(self._native.table(False)).infer_objects()

    @cached_property
    def by_action(self) -> pd.DataFrame:
        """The same with a row for each action: a network's turns, or the links between nodes."""
        return self._problem._frame(self._native.table(True))

    @property
    def flows(self) -> pd.Series[float]:
        """The expected steps from each state."""
        return self._column("flow")

    @property
    def steps(self) -> float:
        """The total of the flows."""
        return float(self._json["steps"])

    @property
    def total_value(self) -> float:
        """Trips times the value of their start, over the trips that have a route."""
        return float(self._json["total_value"])

    @cached_property
    def unserved(self) -> pd.DataFrame:
        """The `start`, `goal` and `trips` of the demand that has no route."""
        return self._problem._frame(self._native.unserved())

    @property
    def base(self) -> Totals | None:
        """The forecast with nothing closed, if something was."""
        return self._totals("base", "base_flow")

    @property
    def change(self) -> Totals | None:
        """What closing changed, if something was closed."""
        return self._totals("change", "change")

    def write(self, path: Path, *, by_action: bool = False) -> None:
        """Writes a CSV table or, if the name ends in .geojson, .svg or .html, a map."""
        warn(filter(None, [self._native.write(path, self._problem._native, by_action)]))

    @cached_property
    def _json(self) -> dict[str, Any]:
        return self.to_dict()

    def _column(self, heading: str) -> pd.Series[float]:
        return self.table.set_index("state")[heading]

    def _totals(self, key: str, heading: str) -> Totals | None:
        if (own := self._json.get(key)) is None:
            return None
        return Totals(self._column(heading), *(own[name] for name in Totals._fields[1:]))


def flows(
    problem: Problem,
    model: Model | None = None,
    *,
    demand: Table | None = None,
    close: Iterable[Hashable] | Hashable = (),
    out: Path | None = None,
    **overrides: Unpack[Overrides],
) -> Flows:
    """Forecasts the flows of a demand, and what closing links would change.

    Args:
        problem: The problem.
        model: The model, unless `weights` gives the whole reward.
        demand: `start, goal, trips`, in place of the problem's demand or its demonstrations'.
        close: Links or other states to close, or single actions as "state/action".
        out: A file to `write` the flows to.
        **overrides: As in `solve`.
    """
    if demand is not None:
        table = _tables.native(_network.frame(demand, "demand"))
        problem = Problem(_native.with_demand(problem._native, table), problem._originals)
    if out is not None:
        _native.Output(out, problem._native)
    # A graph's edge is one link, and not a list of two.
    is_one = isinstance(close, tuple) and text(close) in problem._native.states()
    options = {"close": [text(close)] if is_one else labels(close)}
    native, warnings = _native.flows(subject(problem._native, model, overrides), options)
    warn(warnings)
    found = Flows(native, problem)
    if out is not None:
        found.write(out)
    return found


def route(
    problem: Problem,
    model: Model | None = None,
    *,
    start: Hashable,
    goal: Hashable = None,
    top: int | None = None,
    **overrides: Unpack[Overrides],
) -> pd.DataFrame:
    """Finds the likeliest routes: a row for each, with its `states`, `actions` and `probability`.

    On a network the states are links, and there is a column of `nodes` too.

    Args:
        problem: The problem.
        model: The model, unless `weights` gives the whole reward.
        start: Where the trip begins: a node of a network, or a state.
        goal: Where it is bound. A problem with terminal states or a horizon needs none.
        top: The number of routes.
        **overrides: As in `solve`.
    """
    options = {"start": label(start), "goal": label(goal), "top": top}
    found, warnings = _native.route(subject(problem._native, model, overrides), options)
    warn(warnings)
    routes = pd.DataFrame(json.loads(found)["routes"])
    for heading, kind in [("states", "state"), ("actions", "action"), ("nodes", "nodes")]:
        if heading in routes:
            spelt = list({one for own in routes[heading] for one in own})
            given = dict(zip(spelt, problem._originals.restore(kind, spelt).tolist(), strict=True))
            routes[heading] = pd.Series([[given[one] for one in own] for own in routes[heading]])
    return routes
