"""Problems that the library makes: built-in worlds, and grids over images."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from . import _native
from ._errors import warn
from ._labels import Originals
from ._problem import Problem
from ._shapes import Path


class Example(NamedTuple):
    """A generated problem, with the truth behind it."""

    problem: Problem
    true_weights: pd.Series[float]
    """The expert's weights. Empty if its reward is not linear in the features."""


def example(
    name: str, *, size: int | None = None, episodes: int | None = None, seed: int | None = None
) -> Example:
    """Generates a built-in world with demonstrations, as `irl example` does. Its labels are text.

    Args:
        name: The world, such as "satellite" or "city".
        size: Its size.
        episodes: The number of demonstrated episodes, which may be 0.
        seed: The seed of the world and its episodes.
    """
    keywords = {"name": name, "size": size, "episodes": episodes, "seed": seed}
    native, weights = _native.Problem.example(keywords)
    truth = pd.Series(dict(weights), dtype=float, name="weight").rename_axis("feature")
    return Example(Problem(native, Originals()), truth)


def grid(
    image: Path,
    cell: int,
    tracks: Path | None = None,
    *,
    columns: Mapping[str, str] | None = None,
    ignore: Sequence[str] = (),
    scale: float | None = None,
    max_step: float | None = None,
    layer: Mapping[str, Path] | None = None,
    classes: Path | None = None,
    blocked: Path | None = None,
    moves: int | None = None,
    no_goals: bool = False,
    discount: float | None = None,
) -> Problem:
    """Makes a problem from an image and tracks across it, as `irl grid` does.

    Args:
        image: The scene, as a PNG or JPEG file.
        cell: The side of a cell, in pixels.
        tracks: A table of `x, y` in pixels from the top left, and optionally `episode, step`.
        columns: That file's own headings, as in `{"episode": "animal"}`.
        ignore: Columns of that file that mean nothing here, despite their names.
        scale: The pixels to one unit of `x` and `y`.
        max_step: The longest plausible step between points, in pixels. By default it follows
            from the pace of the tracks.
        layer: Further features by name, each from the grey level of an image.
        classes: An image with one flat colour for each class of terrain.
        blocked: An image that is black or transparent, except where no one can go.
        moves: The moves from a cell: 4 or 8.
        no_goals: Tracks were cut off, and were not heading for where they end.
        discount: The discount.
    """
    native, warnings = _native.Problem.grid(
        {
            "image": image,
            "cell": cell,
            "tracks": tracks,
            "columns": list((columns or {}).items()),
            "ignore": [ignore] if isinstance(ignore, str) else list(ignore),
            "scale": scale,
            # Keywords cross as finite numbers.
            "max_step": None if max_step is None else min(max_step, sys.float_info.max),
            "layer": list((layer or {}).items()),
            "classes": classes,
            "blocked": blocked,
            "moves": moves,
            "no_goals": no_goals,
            "discount": discount,
        }
    )
    warn(warnings)
    return Problem(native, Originals())
