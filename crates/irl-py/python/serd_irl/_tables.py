"""Frames to the native module's columns, and back. Nothing here runs Python for each row."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from itertools import chain
from operator import itemgetter
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ._labels import text, texts
from ._native import same_heading
from ._shapes import Cells, Given, Path

Table: TypeAlias = pd.DataFrame | Mapping[Any, Any] | Path
"""A frame, a dictionary of columns, or the path of a CSV file."""
Demonstrations: TypeAlias = Table | Iterable[Any]
"""A table, or episodes that are each a list of (state, action)."""

_LARGEST_INDEX = np.iinfo(np.uint32).max


def is_among(heading: object, headings: Iterable[str]) -> bool:
    """Whether the library would take a heading for one of these."""
    return any(same_heading(text(heading), other) for other in headings)


def as_frame(table: object, name: str, keys: Iterable[str]) -> pd.DataFrame:
    """A table as a frame. Index levels that are named among the `keys` become columns."""
    if isinstance(table, Mapping):
        table = pd.DataFrame(table)
    if not isinstance(table, pd.DataFrame):
        raise ValueError(
            f"{name} is a {type(table).__name__}; give a pandas frame, a dictionary of columns, "
            "or the path of a CSV file"
        )
    named = (level for level in table.index.names if level is not None)
    levels = [level for level in named if is_among(level, keys) and level not in table.columns]
    return table.reset_index(levels) if levels else table


def episodes_as_frame(episodes: Iterable[Any], headings: Mapping[str, str]) -> pd.DataFrame:
    """Episodes of (state, action) as a frame, or of states if no heading is for the action."""
    has_actions = "action" in headings
    step = "(state, action)" if has_actions else "states"
    refusal = ValueError(f"give demonstrations as a frame, or as a list of lists of {step}")
    try:
        episodes = list(episodes)
        lengths = np.fromiter(map(len, episodes), np.int64)
        if str in map(type, episodes):
            raise refusal
        if episodes and all(isinstance(episode, np.ndarray) for episode in episodes):
            block = np.concatenate(episodes)
            if block.shape[1:] != ((2,) if has_actions else ()):
                raise refusal
            parts = list(block.T) if has_actions else [block]
        else:
            steps = list(chain.from_iterable(episodes))
            if has_actions and (set(map(len, steps)) - {2} or str in map(type, steps)):
                raise refusal
            cells = [map(itemgetter(at), steps) for at in (0, 1)] if has_actions else [steps]
            parts = [np.fromiter(part, object, len(steps)) for part in cells]
    except (TypeError, KeyError):
        raise refusal from None
    columns = {
        "step": np.arange(lengths.sum()),
        "episode": np.repeat(np.arange(len(lengths)), lengths),
        **dict(zip(["state", "action"], parts, strict=False)),
    }
    return pd.DataFrame({headings[role]: cells for role, cells in columns.items()}, copy=False)


def demonstrations(given: Demonstrations, headings: Mapping[str, str]) -> pd.DataFrame | Path:
    """Demonstrations in any form as a frame, unless they are in a file."""
    if isinstance(given, str | os.PathLike):
        return given
    if isinstance(given, Mapping) or hasattr(given, "columns"):
        return as_frame(given, "demonstrations", headings.values())
    return episodes_as_frame(given, headings)


def native(table: pd.DataFrame | Path, only: Iterable[str] | None = None) -> Given:
    """A table for the native module. Beyond `only`, a column shows just which cells are filled."""
    if not isinstance(table, pd.DataFrame):
        return table
    columns: list[tuple[str, Cells]] = []
    for heading, column in table.items():
        if only is None or is_among(heading, only):
            columns.append((text(heading), _cells(column, heading)))
        else:
            columns.append((text(heading), (["ignored"], np.asarray(column.isna(), np.uint32))))
    return columns


def _cells(column: pd.Series[Any], heading: object) -> Cells:
    kind = column.dtype.kind
    if kind == "f":
        # A field of a packed record array is misaligned, and Rust would read the wrong bytes.
        return np.require(column.to_numpy(np.float64, na_value=np.nan), requirements=("C", "A"))
    if kind in "iu" and isinstance(column.dtype, np.dtype):
        whole = column.to_numpy()
        if whole.min(initial=0) >= 0 and whole.max(initial=0) <= _LARGEST_INDEX:
            return whole.astype(np.uint32)
    # Other integers go as text too, because a float cannot hold every 64-bit identifier.
    try:
        codes, labels = column.factorize()
    except TypeError as error:
        raise ValueError(
            f'column "{heading}" holds an {error}; use numbers, text or tuples'
        ) from None
    return texts(pd.Index(labels)), codes.astype(np.uint32)


def take(labels: pd.Index[Any], codes: np.ndarray[Any, Any]) -> Any:
    """The label of each code, where -1 is a missing cell."""
    if labels.dtype.kind in "iub" and codes.min(initial=0) < 0:
        return pd.array(labels.to_numpy()).take(codes, allow_fill=True)
    return labels.array.take(codes, allow_fill=True)
