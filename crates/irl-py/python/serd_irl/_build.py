"""From tables and arrays in any form to a native problem, and the labels to restore."""

from __future__ import annotations

import os
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, TypeAlias

import pandas as pd

from . import _arrays, _native, _tables
from ._arrays import Axes
from ._labels import Originals, texts
from ._tables import Demonstrations, is_among

Built: TypeAlias = tuple[_native.Problem, Originals]

# The kind of label under each heading that can define one.
_KINDS = {
    "state": "state",
    "action": "action",
    "next_state": "state",
    "model": "model",
    "outcome": "outcome",
}


def _is_array(given: object) -> bool:
    return not (given is None or isinstance(given, pd.DataFrame | Mapping | str | os.PathLike))


def _by_state(given: object) -> object:
    """A series, or a frame that names no state, is indexed by state."""
    if isinstance(given, pd.Series):
        given = given.to_frame()
    if isinstance(given, pd.DataFrame) and given.index.nlevels == 1:
        named = any(is_among(heading, ["state"]) for heading in given.columns)
        return given if named else given.rename_axis("state")
    return given


def headings_of(definition: Mapping[str, Any]) -> dict[str, str]:
    """The heading of each column that is read from the demonstrations."""
    own = definition.get("columns") or {}
    if not isinstance(own, dict):
        raise ValueError('give columns as a dictionary, such as {"episode": "bus_id"}')
    ignored = "action" if definition.get("recorded_actions") in [False] else None
    return {role: heading for role, heading in _native.headings(own) if role != ignored}


def on_axes(
    axes: Axes,
    transitions: pd.DataFrame,
    features: object,
    feature_names: Iterable[Hashable] | None,
    positions: object,
    demonstrations: Demonstrations | None,
    definition: dict[str, Any],
) -> Built:
    """A problem whose states and actions are in a given order, so that arrays can describe them."""
    made = {"transitions": transitions}
    features, positions = _by_state(features), _by_state(positions)
    if _is_array(features):
        made["features"] = axes.features(features, feature_names)
    elif feature_names is not None:
        raise ValueError("feature_names needs an array of features; leave it out")
    if _is_array(positions):
        made["positions"] = axes.positions(positions)
    tables = {"features": features, "positions": positions, **made}
    try:
        return from_tables(tables, demonstrations, definition, axes)
    except ValueError as error:
        raise _arrays.locate(error, made) from None


def from_tables(
    tables: Mapping[str, object],
    demonstrations: Demonstrations | None,
    definition: dict[str, Any],
    axes: Axes | None = None,
) -> Built:
    frames = {
        name: table
        if isinstance(table, str | os.PathLike)
        else _tables.as_frame(table, name, _KINDS)
        for name, table in tables.items()
        if table is not None
    }
    given = {name: _tables.native(frame) for name, frame in frames.items()}
    headings = headings_of(definition)
    if demonstrations is not None:
        frames["demonstrations"] = _tables.demonstrations(demonstrations, headings)
        given["demonstrations"] = _tables.native(frames["demonstrations"], headings.values())
    order = ([], []) if axes is None else (texts(axes.states), texts(axes.actions))
    native = _native.Problem.from_tables(definition, given, *order)
    return native, _originals(frames, headings, axes)


def _originals(
    frames: Mapping[str, object], headings: Mapping[str, str], axes: Axes | None
) -> Originals:
    originals = Originals()
    kinds = _KINDS
    if axes is not None:
        originals.add("state", axes.states)
        originals.add("action", axes.actions)
        kinds = {"model": "model", "outcome": "outcome"}
    elif "transitions" not in frames:
        kinds = {headings[role]: kind for role, kind in _KINDS.items() if role in headings}
    defining = frames.get("transitions", frames.get("demonstrations"))
    if isinstance(defining, pd.DataFrame):
        for wanted, kind in kinds.items():
            for heading in defining.columns:
                if is_among(heading, [wanted]):
                    originals.add_column(kind, defining[heading])
        if not any(is_among(heading, ["outcome"]) for heading in defining.columns):
            originals.share("outcome", like="state")
    features = frames.get("features")
    if isinstance(features, pd.DataFrame):
        originals.add("feature", features.columns)
    elif features is None:
        originals.share("feature", like="state")
    return originals
