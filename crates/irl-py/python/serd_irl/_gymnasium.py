"""The `P` table of a Gymnasium toy-text environment, as tables."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

_PAIR = ["state", "action"]


def outcomes(source: Any) -> pd.DataFrame:
    """A row for each outcome that an environment, or its table, lists."""
    table = source if isinstance(source, Mapping) else getattr(_bare(source), "P", None)
    if not isinstance(table, Mapping) or not all(
        isinstance(row, Mapping) for row in table.values()
    ):
        raise ValueError(
            "there is no table P[state][action] of (probability, next state, reward, terminated); "
            "give a toy-text environment, such as FrozenLake"
        )
    rows = [
        (state, action, position, len(listed), *outcome)
        for state, actions in table.items()
        for action, listed in actions.items()
        for position, outcome in enumerate(listed)
    ]
    columns = [*_PAIR, "outcome", "model", "probability", "next_state", "reward", "terminated"]
    return pd.DataFrame(rows, columns=columns)


def _bare(environment: Any) -> Any:
    return getattr(environment, "unwrapped", environment)


def terminal(source: Any, listed: pd.DataFrame) -> list[Any]:
    """The states in which episodes end. Gymnasium marks the steps into them."""
    possible = listed[listed.probability > 0]
    ending = possible.terminated.astype(bool)
    ends = possible.next_state[ending].unique()
    going_on = possible[~ending & ~possible.state.isin(ends)]
    # Taxi can pass through its ends, but only from states that no episode reaches.
    starts = getattr(_bare(source), "initial_state_distrib", None)
    if starts is not None and going_on.next_state.isin(ends).any():
        reached, known = np.flatnonzero(starts), 0
        while len(reached) > known:
            known = len(reached)
            reached = np.union1d(reached, going_on.next_state[going_on.state.isin(reached)])
        going_on = going_on[going_on.state.isin(reached)]
    passed = going_on.next_state[going_on.next_state.isin(ends)]
    if len(passed):
        raise ValueError(
            f'only some steps into state "{passed.iloc[0]}" end an episode; give the environment '
            "and not just its table, or list the `terminal` states"
        )
    return list(ends)


def transitions(listed: pd.DataFrame, dynamics: str) -> pd.DataFrame:
    """The transitions, with their probabilities or with models to learn."""
    further = {"known": ["probability"], "tied": ["model", "outcome"], "free": []}
    if dynamics not in further:
        raise ValueError(f'dynamics is {dynamics!r}; give "known", "tied" or "free"')
    return listed[[*_PAIR, "next_state", *further[dynamics]]]


def rewards(listed: pd.DataFrame) -> pd.DataFrame:
    """The expected reward of each state-action pair, as a table of one feature."""
    weighted = listed.assign(reward=listed.reward * listed.probability)
    return weighted.groupby(_PAIR, sort=False)[["reward"]].sum().reset_index()
