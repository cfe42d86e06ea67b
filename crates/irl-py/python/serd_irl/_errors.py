"""What can go wrong, besides bad input, which is a `ValueError`."""

import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._model import Model


class IrlWarning(UserWarning):
    """Something to know before trusting a result."""


class NoSolutionError(RuntimeError):
    """The input is well formed, but has no finite solution."""


class ConvergenceError(NoSolutionError):
    """A fit stopped short of an optimum. `model` shows where, and holds no estimates."""

    model: "Model"


class OutputError(ValueError):
    """A fit converged, but a file could not be written. `model` holds the fit."""

    model: "Model"


def warn(messages: Iterable[str]) -> None:
    """Warns of each message, at the line that called a public function."""
    for message in messages:
        warnings.warn(message, IrlWarning, stacklevel=3)
