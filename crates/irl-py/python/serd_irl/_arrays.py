"""Dense and sparse arrays as the tables that they stand for."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ._foreign import as_numpy, is_sparse, stored
from ._labels import index, text, texts
from ._tables import is_among, take

Layout: TypeAlias = Literal["s,a,s'", "a,s,s'", "s,s',a"]
Indices: TypeAlias = NDArray[np.intp]

# The axes of the state, the action and the successor.
_AXES = {"s,a,s'": (0, 1, 2), "a,s,s'": (1, 0, 2), "s,s',a": (0, 2, 1)}


@dataclass
class Entries:
    """The probabilities that are not zero, with the indices of each."""

    states: int
    actions: int
    state: Indices
    action: Indices
    successor: Indices
    probability: NDArray[Any]
    pairs: tuple[Indices, Indices] | None = None


def entries(given: Any, layout: str | None, pairs: tuple[ArrayLike, ArrayLike] | None) -> Entries:
    """Reads transition probabilities in any of their forms."""
    if layout is not None and (layout := layout.replace(" ", "")) not in _AXES:
        raise ValueError(f'there is no layout "{layout}"; give {_either(_AXES)}')
    if isinstance(given, list | tuple) and given and all(map(is_sparse, given)):
        if layout not in (None, "a,s,s'") or pairs is not None:
            raise ValueError('a list of sparse matrices has one for each action, as in "a,s,s\'"')
        return _by_action(given)
    shape, at, probability = _nonzero(given)
    if len(shape) == 2:
        return _by_pair(shape, at, probability, layout, pairs)
    if len(shape) != 3 or pairs is not None:
        raise ValueError(
            f"the transitions have the shape {shape}; give three axes, or a matrix with a row "
            "for each state-action pair"
        )
    asked = _AXES if layout is None else [layout]
    fitting = [name for name in asked if shape[_AXES[name][0]] == shape[_AXES[name][2]]]
    if not fitting:
        raise ValueError(
            f"the transitions have the shape {shape}, which does not fit {_either(asked)}; "
            "the axes s and s' must be equally long"
        )
    if len(fitting) > 1 and shape[0] > 1:
        raise ValueError(f"the shape {shape} could be {_either(fitting)}; give the layout")
    state, action, successor = _AXES[fitting[0]]
    return Entries(shape[state], shape[action], at[state], at[action], at[successor], probability)


def _either(layouts: Iterable[str]) -> str:
    return " or ".join(f'"{layout}"' for layout in layouts)


def _real(given: Any, name: str) -> NDArray[Any]:
    given = as_numpy(given)
    array = np.asarray(given)
    if np.ma.is_masked(given):
        raise ValueError(f"the {name} have masked values; fill them in")
    if array.dtype.kind not in "biufO":
        raise ValueError(f"the {name} are of type {array.dtype}; give an array of real numbers")
    try:
        return array.astype(np.float64) if array.dtype.kind == "O" else array
    except (TypeError, ValueError):
        raise ValueError(f"the {name} hold something other than real numbers") from None


def _nonzero(given: Any) -> tuple[tuple[int, ...], Sequence[Indices], NDArray[Any]]:
    if not is_sparse(given):
        dense = np.atleast_1d(_real(given, "transitions"))
        at = np.nonzero(dense)
        return dense.shape, at, dense[at].astype(np.float64)
    axes, values = stored(given)
    values = _real(values, "transitions").astype(np.float64)
    kept = values != 0
    return tuple(given.shape), [axis[kept] for axis in axes], values[kept]


def _by_action(matrices: Sequence[Any]) -> Entries:
    shapes, at, values = zip(*map(_nonzero, matrices), strict=True)
    states = shapes[0][0]
    if set(shapes) != {(states, states)}:
        raise ValueError(f"the actions' matrices have the shapes {shapes}; make each s by s'")
    state, successor = np.concatenate(at, axis=1)
    action = np.repeat(np.arange(len(values)), [len(part) for part in values])
    return Entries(states, len(values), state, action, successor, np.concatenate(values))


def _by_pair(
    shape: tuple[int, ...],
    at: Sequence[Indices],
    probability: NDArray[Any],
    layout: str | None,
    pairs: tuple[ArrayLike, ArrayLike] | None,
) -> Entries:
    (rows, states), (row, successor) = shape, at
    if pairs is not None:
        given = [_real(part, "pairs") for part in pairs]
        if layout is not None:
            raise ValueError("pairs and layout both give the order of the rows; leave one out")
        if len(given) != 2 or not all(_are_indices(part, rows) for part in given):
            raise ValueError(f"give pairs as two arrays of {rows} indices: states, and actions")
        state, action = given
        if state.max() >= states:
            raise ValueError(f"pairs has state {state.max()}, but there are {states} states")
        count = int(action.max()) + 1
        return Entries(
            states, count, state[row], action[row], successor, probability, (state, action)
        )
    actions, left_over = divmod(rows, max(states, 1))
    if left_over:
        raise ValueError(
            f"the transitions have {rows} rows for {states} states; give every state a row for "
            "each action, or give pairs=(state of each row, action of each row)"
        )
    if layout == "a,s,s'":
        action, state = np.divmod(row, states)
    elif layout == "s,a,s'" or (layout is None and actions <= 1):
        state, action = np.divmod(row, max(actions, 1))
    else:
        raise ValueError(
            "the order of the rows is not known; give layout=\"s,a,s'\" if each state's rows are "
            "together, layout=\"a,s,s'\" if each action's are, or pairs"
        )
    return Entries(states, actions, state, action, successor, probability)


def _are_indices(array: NDArray[Any], count: int) -> bool:
    return array.shape == (count,) and array.dtype.kind in "iu" and count > 0 and array.min() >= 0


def names(given: Iterable[Hashable] | None, count: int, keyword: str) -> pd.Index[Any]:
    """The labels of an axis, which by default are its indices."""
    if given is None:
        return pd.RangeIndex(count)
    labels = index(given)
    if len(labels) != count:
        raise ValueError(f"{keyword} has {len(labels)} labels, but the arrays have {count}")
    spelt = pd.Index(texts(labels))
    if not spelt.is_unique:
        raise ValueError(f'{keyword} has "{spelt[spelt.duplicated()][0]}" twice; rename one')
    return labels


class Axes:
    """The labels of the states and the actions, which turn arrays into tables."""

    def __init__(
        self,
        states: pd.Index[Any],
        actions: pd.Index[Any],
        terminal: list[str],
        pairs: tuple[Indices, Indices] | None = None,
    ) -> None:
        self.states, self.actions, self.pairs = states, actions, pairs
        self.is_terminal = np.zeros(len(states), bool)
        if terminal:
            self.is_terminal = pd.Index(texts(states)).isin(terminal)

    def transitions(self, found: Entries) -> pd.DataFrame:
        """The table of the entries, less the self-loops by which an array shows an end."""
        kept = ~(self.is_terminal[found.state] & (found.state == found.successor))
        columns = {
            "state": _coded(self.states, found.state[kept]),
            "action": _coded(self.actions, found.action[kept]),
            "next_state": _coded(self.states, found.successor[kept]),
            "probability": found.probability[kept],
        }
        return pd.DataFrame(columns, copy=False)

    def features(self, given: Any, feature_names: Iterable[Hashable] | None) -> pd.DataFrame:
        """The table of features that are indexed `[s]`, `[s,k]`, `[s,a,k]` or `[pair,k]`."""
        if is_sparse(given):
            raise ValueError("give the features as a dense array, or none for a reward per state")
        values = _real(given, "features").astype(np.float64, copy=False)
        values = values[:, None] if values.ndim == 1 else values
        states, actions, pairs = len(self.states), len(self.actions), self.pairs
        if values.shape[:-1] == (states, actions):
            state, action = np.divmod(np.arange(states * actions), actions)
            keys, values = self._by_pair(state, action, values.reshape(len(state), values.shape[2]))
        elif values.shape[:-1] == (states,):
            keys = {"state": _coded(self.states, np.arange(states))}
            if values.shape[1] == actions and np.isneginf(values).any():
                raise ValueError("give rewards R[s,a] as the one feature R[..., None]")
            if (
                pairs is not None
                and len(pairs[0]) == states
                and (pairs[0] != np.arange(states)).any()
            ):
                raise ValueError("the features could be by state or by pair; give them as [s,a,k]")
        elif pairs is not None and values.shape[:-1] == pairs[0].shape:
            keys, values = self._by_pair(*pairs, values)
        else:
            raise ValueError(
                f"the features have the shape {values.shape}; give ({states}, k) for states, or "
                f"({states}, {actions}, k) for states and actions"
            )
        columns = names(feature_names, values.shape[1], "feature_names")
        if any(is_among(name, ["state", "action"]) for name in columns):
            raise ValueError('no feature may be named "state" or "action"; rename it')
        return pd.concat([pd.DataFrame(keys), pd.DataFrame(values, columns=columns)], axis=1)

    def _by_pair(
        self, state: Indices, action: Indices, values: NDArray[Any]
    ) -> tuple[dict[str, Any], NDArray[Any]]:
        """A terminal state keeps one row, without an action."""
        kept = ~self.is_terminal[state]
        ending = np.flatnonzero(~kept)
        _, first, group = np.unique(state[ending], return_index=True, return_inverse=True)
        own, shared = values[ending], values[ending[first][group]]
        unlike = ~np.isclose(own, shared, rtol=0, atol=0, equal_nan=True).all(axis=1)
        if unlike.any():
            raise ValueError(
                f'state "{text(self.states[state[ending][unlike][0]])}" is terminal, so it has no '
                "actions; give it the same features under each"
            )
        action = np.where(kept, action.astype(np.intp), -1)
        kept[ending[first]] = True
        keys = {
            "state": _coded(self.states, state[kept]),
            "action": _coded(self.actions, action[kept]),
        }
        return keys, values[kept]

    def positions(self, given: Any) -> pd.DataFrame:
        """The table of positions that are indexed `[s, x or y]`."""
        points, states = _real(given, "positions"), len(self.states)
        if points.shape != (states, 2):
            raise ValueError(f"the positions have the shape {points.shape}; give ({states}, 2)")
        state = _coded(self.states, np.arange(states))
        return pd.DataFrame({"state": state, "x": points[:, 0], "y": points[:, 1]})


def available(transitions: pd.DataFrame, features: object) -> pd.DataFrame:
    """The transitions, less the pairs that have a feature of minus infinity."""
    pair = ["state", "action"]
    if not isinstance(features, pd.DataFrame) or not {*pair} <= {*features} & {*transitions}:
        return transitions
    values = features.select_dtypes("number").to_numpy(np.float64, na_value=np.nan)
    closed = np.isneginf(values).any(axis=1)
    if not closed.any():
        return transitions
    pairs = pd.MultiIndex.from_frame(transitions[pair])
    return transitions[~pairs.isin(pd.MultiIndex.from_frame(features[pair][np.asarray(closed)]))]


def _coded(labels: pd.Index[Any], codes: Indices) -> Any:
    if labels.dtype.kind in "iu":
        return take(labels, codes)
    return pd.Categorical.from_codes(codes, labels)


def locate(error: ValueError, tables: dict[str, pd.DataFrame]) -> ValueError:
    """An error whose row numbers, which mean nothing in an array, are replaced by labels."""

    def labels(place: re.Match[str]) -> str:
        if (table := tables.get(place[1])) is None:
            return place[0]
        row = int(place[2]) - 1
        keys = [key for key in ("state", "action", "next_state") if key in table]
        return f"{place[1]}[{', '.join(f'{key}={text(table[key].iloc[row])}' for key in keys)}]:"

    return ValueError(re.sub(r"(?m)^(\w+):(\d+):", labels, str(error)))
