"""Applying a model, or weights, to a problem."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from functools import cached_property
from typing import Any, NamedTuple, Unpack

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from . import _native
from ._errors import warn
from ._foreign import as_numpy
from ._model import Model
from ._options import Overrides, label, spelt
from ._problem import Problem
from ._results import Estimate, Printed, Score
from ._shapes import Path, Subject
from ._tables import Demonstrations

# A frame of states by actions is made if it has this few cells, or one in this many is an action.
_FEW_CELLS = 1_000_000
_SPARSE = 8


class Intervals(NamedTuple):
    """A model's uncertainty, carried into a solution."""

    mean_value: Estimate
    """The value of the first states, averaged."""
    long_run: pd.DataFrame | None
    """The `estimate`, `std_error`, `low` and `high` of each action's share of steps."""
    policy: pd.DataFrame
    """The same for the probability of each action, by any step, state and action."""


class Solution(Printed[_native.Solution]):
    """What an expert expects and does. With a horizon, rows are indexed by step and state. A
    panel has its variables in place of the state.

    `policy`, `q` and `rewards` are frames with a column for every action. On a network, and where
    such a frame would be large and nearly empty, each is a series indexed by state and action.
    `.loc[state, action]` and `.loc[state]` read both.
    """

    def __init__(self, native: _native.Solution, problem: Problem) -> None:
        self._native = native
        self._problem = problem

    @cached_property
    def values(self) -> pd.Series[float]:
        """The value of each state. One that cannot reach the goal has `-inf`."""
        return self._by_state(self._native.values(), "value")

    @cached_property
    def policy(self) -> Any:
        """The probability of each action in each state, with 0 where it cannot be chosen."""
        return self._by_pair("probability", 0)

    @cached_property
    def q(self) -> Any:
        """The value of each action in each state, with NaN where there is no such action."""
        return self._by_pair("q", np.nan)

    @cached_property
    def rewards(self) -> Any:
        """The reward of each action in each state, with NaN where there is no such action."""
        return self._by_pair("reward", np.nan)

    @cached_property
    def occupancy(self) -> pd.Series[float] | None:
        """The expected discounted visits to each state, if `solve` was asked for them."""
        visits = self._native.occupancy()
        return None if visits is None else self._by_state(visits, "occupancy")

    @cached_property
    def long_run(self) -> pd.Series[float] | None:
        """Each action's share of steps in the long run, if `solve` was asked for it."""
        shares = self._native.long_run()
        return None if shares is None else pd.Series(shares, self._problem.actions, name="share")

    @cached_property
    def intervals(self) -> Intervals | None:
        """Standard errors and 95% intervals, if `solve` was asked for them."""
        if (rows := self._native.intervals()) is None:
            return None
        parts = list(Estimate._fields)
        shares = pd.DataFrame(rows[1:, :4], self._problem.actions, parts) if len(rows) > 1 else None
        chosen = self.table.dropna(subset="action").set_index([*self._keys, "action"])
        policy = chosen.filter(like="probability")
        return Intervals(Estimate(*rows[0, :4].tolist()), shares, policy.set_axis(parts, axis=1))

    @cached_property
    def table(self) -> pd.DataFrame:
        """The table of `irl solve --out`, with a row for each state-action pair."""
        return self._problem._frame(self._native.table())

    @property
    def error_bound(self) -> float:
        """No value is further than this from the exact one."""
        return self._native.error_bound()

    @cached_property
    def _keys(self) -> list[str]:
        """The headings of any step, and of the state or its variables."""
        return list(self.table.columns[: list(self.table).index("action")])

    @cached_property
    def _is_first(self) -> NDArray[np.bool_]:
        """Whether each row of the table is the first of its state."""
        return np.diff(self._native.states(), prepend=-1).astype(np.bool_)

    @cached_property
    def _rows(self) -> pd.Index[Any]:
        if self._problem._native.is_panel():
            return self.table.loc[self._is_first, self._keys].set_index(self._keys).index
        states, horizon = self._problem.states, self._problem.horizon
        if horizon is None:
            return states
        return pd.MultiIndex.from_product([pd.RangeIndex(horizon, name="step"), states])

    def _by_state(self, numbers: NDArray[np.float64], name: str) -> pd.Series[float]:
        if self._problem._native.is_panel():
            numbers = numbers[self._native.states()[self._is_first]]
        # The states past the horizon are left out.
        return pd.Series(numbers[: len(self._rows)], self._rows, name=name)

    def _by_pair(self, heading: str, absent: float) -> pd.DataFrame | pd.Series[float]:
        columns, problem = dict(self._native.table()), self._problem
        _, action = columns["action"]
        row, chosen = self._is_first.cumsum() - 1, action >= 0
        size = len(self._rows) * len(problem.actions)
        if problem._definition.get("network") or size > max(_FEW_CELLS, _SPARSE * len(row)):
            rows: pd.DataFrame = self.table[chosen]
            return rows.set_index([*self._keys, "action"])[heading]
        cells = np.full((len(self._rows), len(problem.actions)), absent, np.float64)
        cells[row[chosen], action[chosen]] = columns[heading][chosen]
        return pd.DataFrame(cells, self._rows, problem.actions, copy=False)


def subject(problem: _native.Problem, model: Model | None, overrides: Overrides) -> Subject:
    """What the native module places an agent from."""
    if not isinstance(model, Model | None):
        raise ValueError(f"the model is a {type(model).__name__}; give a Model, or use weights=")
    keywords = spelt(overrides)
    if isinstance(weights := as_numpy(keywords.get("weights")), list | tuple | np.ndarray):
        names = problem.feature_names()
        if np.shape(weights) != (len(names),):
            raise ValueError(
                f"the weights have the shape {np.shape(weights)}; give {len(names)} numbers, one "
                "for each feature, or a dictionary"
            )
        keywords["weights"] = dict(zip(names, np.asarray(weights).tolist(), strict=True))
    return problem, None if model is None else model._native, keywords


def solve(
    problem: Problem,
    model: Model | None = None,
    *,
    goal: Hashable = None,
    start: Hashable | Mapping[Any, Any] = None,
    long_run: bool = False,
    occupancy: bool = False,
    intervals: bool = False,
    out: Path | None = None,
    **overrides: Unpack[Overrides],
) -> Solution:
    """Finds the values and the policy of a model, or of given weights.

    Args:
        problem: The problem, which need not be the one that was fitted.
        model: The model, unless `weights` gives the whole reward.
        goal: The state to head for, on a problem with goals.
        start: Where episodes begin, for `long_run` and `occupancy`.
        long_run: Also find each action's share of steps.
        occupancy: Also find the discounted visits to each state.
        intervals: Also carry the model's uncertainty into the long run, welfare and the policy.
        out: A CSV file to write the table to, with the occupancy.
        **overrides: `weights`, by name or in order, `backup`, `temperature`, `discount`,
            `policy` and `lapse_rate`, in place of the model's. A weight may be a formula of the
            model's estimates, as in `{"fee": "fee / 2"}`. `type` picks one of its types, and
            `given` has the value of each covariate.
    """
    problem = problem._suited(model)
    file = None if out is None else _native.Output(out, problem._native)
    options = {
        "goal": label(goal),
        "start": label(start),
        "long_run": long_run,
        "intervals": intervals,
        "occupancy": occupancy or file is not None,
    }
    solved, warnings = _native.solve(subject(problem._native, model, overrides), options)
    if file is not None:
        solved.write(file)
    warn(warnings)
    return Solution(solved, problem)


def evaluate(
    problem: Problem,
    model: Model | None = None,
    demonstrations: Demonstrations | None = None,
    **overrides: Unpack[Overrides],
) -> Score:
    """Scores how well a model predicts demonstrations.

    Args:
        problem: The problem.
        model: The model, unless `weights` gives the whole reward.
        demonstrations: The episodes to score, in place of the problem's own.
        **overrides: As in `solve`.
    """
    problem = problem._suited(model)
    if demonstrations is None:
        native = problem._native.without_held_out()
    else:
        native = problem._native.with_held_out(problem._episodes(demonstrations))
    score, warnings = _native.evaluate(subject(native, model, overrides))
    warn(warnings)
    return Score._of(score)


def simulate(
    problem: Problem,
    model: Model | None = None,
    *,
    episodes: int,
    steps: int,
    start: Hashable | Mapping[Any, Any] = None,
    goal: Hashable = None,
    seed: int | None = None,
    out: Path | None = None,
    **overrides: Unpack[Overrides],
) -> pd.DataFrame:
    """Plays episodes from a model, as a frame of demonstrations that `fit` can read.

    Args:
        problem: The problem.
        model: The model, unless `weights` gives the whole reward.
        episodes: The number of episodes.
        steps: The most choices in an episode.
        start: Where episodes begin, in place of where the demonstrations do.
        goal: The state to head for, in place of one drawn together with the start.
        seed: The seed of the random draws. Calls with the same seed, or with none, are alike.
        out: A CSV file to write them to.
        **overrides: As in `solve`.
    """
    problem = problem._suited(model)
    file = None if out is None else _native.Output(out, problem._native)
    options = {
        "episodes": episodes,
        "steps": steps,
        "start": label(start),
        "goal": label(goal),
        "seed": seed,
    }
    columns, warnings = _native.simulate(subject(problem._native, model, overrides), options, file)
    warn(warnings)
    return problem._frame(columns)
