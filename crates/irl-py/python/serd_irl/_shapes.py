"""The types of what passes to and from the native module."""

import os
from typing import Any, TypeAlias, TypedDict

import numpy as np
from numpy.typing import NDArray

from ._native import Model, Problem

Path: TypeAlias = str | os.PathLike[str]
Numbers: TypeAlias = NDArray[np.float64]
Keywords: TypeAlias = dict[str, Any]

Cells: TypeAlias = NDArray[np.uint32] | Numbers | tuple[list[str], NDArray[np.uint32]]
Given: TypeAlias = list[tuple[str, Cells]] | Path
"""A table on its way in: headings and their cells, or a CSV file."""
Columns: TypeAlias = list[tuple[str, Any]]
"""A table on its way out: headings, each with an array, or with labels and an array of codes."""
Outcomes: TypeAlias = tuple[list[str], list[str], Numbers]
Rewards: TypeAlias = tuple[list[str], list[str | None], Numbers]
Subject: TypeAlias = tuple[Problem, Model | None, Keywords]
"""A problem, any model, and the overrides."""


class ScoreFields(TypedDict):
    """What a `Score` is made from."""

    episodes: int
    choices: int
    log_likelihood: list[float]
    bits_per_choice: tuple[float, float, float | None]
    summary: str
    json: str


class Record(TypedDict):
    """What a model holds besides its tables."""

    method: str
    failure: str | None
    iterations: int
    trace: Numbers
    log_likelihood: list[float]
    aic: float | None
    bic: float | None
    held_out: ScoreFields | None
    warnings: list[str]
