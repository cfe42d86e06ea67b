"""The `P` table of a Gymnasium toy-text environment, as tables."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

_PAIR = ["state", "action"]
# The wrappers whose `step` hands the reward on as it is.
_KEEP_REWARDS = {
    "ActionWrapper",
    "Autoreset",
    "HumanRendering",
    "ObservationWrapper",
    "OrderEnforcing",
    "PassiveEnvChecker",
    "RecordEpisodeStatistics",
    "RecordVideo",
    "RenderCollection",
    "TimeLimit",
    "Wrapper",
}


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


def starts(source: Any) -> dict[int, float] | None:
    """The environment's own start distribution, if it has one."""
    shares = getattr(_bare(source), "initial_state_distrib", None)
    if shares is None:
        return None
    return {int(state): float(shares[state]) for state in np.flatnonzero(shares)}


def _wrappers(source: Any) -> list[Any]:
    """The wrappers around an environment, the innermost first."""
    if source is _bare(source) or not hasattr(source, "env"):
        return []
    return [*_wrappers(source.env), source]


def _stepper(wrapper: Any) -> str:
    """The name of the class whose `step` a wrapper runs."""
    return next(kind.__name__ for kind in type(wrapper).__mro__ if "step" in vars(kind))


def bypassed(source: Any) -> list[str]:
    """A warning for each wrapper that changes actions or observations, as the table does not."""
    return [
        f"the table knows nothing of {type(wrapper).__name__}, so states and actions are those of "
        "the bare environment; if that is meant, give environment.unwrapped"
        for wrapper in _wrappers(source)
        if _stepper(wrapper) in ("ActionWrapper", "ObservationWrapper")
    ]


def rewards(source: Any, listed: pd.DataFrame) -> pd.DataFrame:
    """The expected reward of each state-action pair, as a table of one feature."""
    reward = listed.reward
    for wrapper in _wrappers(source):
        if _stepper(wrapper) == "RewardWrapper":
            reward = reward.map({own: float(wrapper.reward(own)) for own in reward.unique()})
        elif _stepper(wrapper) not in _KEEP_REWARDS:
            raise ValueError(
                f"{type(wrapper).__name__} may change rewards in a way that no table shows; give "
                "the rewards as features, or environment.unwrapped for those of the table"
            )
    weighted = listed.assign(reward=reward * listed.probability)
    return weighted.groupby(_PAIR, sort=False)[["reward"]].sum().reset_index()
