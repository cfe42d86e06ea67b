"""The frames of a model of several types, which are numbered from 1."""

from __future__ import annotations

from typing import Any

import pandas as pd

_PARTS = ["estimate", "std_error", "low", "high"]


def shares(fitted: dict[str, Any]) -> pd.DataFrame:
    """Each type's share with its interval and, if types switch, its dwell time."""
    types = fitted.get("types", [])
    frame = pd.DataFrame([own["share"] for own in types], _numbers(types), _PARTS, float)
    if "switching" in fitted:
        frame["dwell"] = [own["dwell"] for own in types]
    return frame.rename(columns={"estimate": "share"})


def switching(fitted: dict[str, Any]) -> pd.DataFrame | None:
    """The switching matrix, with a row for the type that is left."""
    if (rows := fitted.get("switching")) is None:
        return None
    rates = [[rate["estimate"] for rate in row] for row in rows]
    return pd.DataFrame(rates, _numbers(rows).rename("from"), _numbers(rows).rename("to"))


def _numbers(types: list[Any]) -> pd.Index[int]:
    return pd.RangeIndex(1, len(types) + 1, name="type")
