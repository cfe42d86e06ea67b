"""Small results: likelihoods, scores and text."""

from __future__ import annotations

import html
import json
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, Protocol, Self, TypeVar

from ._shapes import ScoreFields


class Summary(str):
    """Text that shows as it prints, when it is the value of a cell or a prompt."""

    def __repr__(self) -> str:
        return self.rstrip()


class Printable(Protocol):
    """A native result."""

    def summary(self) -> str: ...

    def json(self) -> str: ...


Native = TypeVar("Native", bound=Printable)


class Printed(Generic[Native]):
    """A result that a command of the same name prints."""

    _native: Native

    def summary(self) -> str:
        """What the command prints."""
        return Summary(self._native.summary())

    def to_dict(self) -> dict[str, Any]:
        """What the command prints with `--json`, less the times."""
        return dict(json.loads(self._native.json()))

    def __repr__(self) -> str:
        return repr(self.summary())


class Report(str):
    """A self-contained HTML page, which a notebook shows inline."""

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles out of the notebook, and the notebook's out of the page.
        style = "width: 100%; height: 48rem; border: 0"
        return (
            f'<iframe sandbox title="Report" style="{style}" srcdoc="{html.escape(self)}"></iframe>'
        )

    def __repr__(self) -> str:
        return f"<Report of {len(self)} characters>"


class LogLikelihood(float):
    """A total log-likelihood in nats, without the prior or the first states, and its two parts."""

    choices: float
    """Of the choices or, where actions were not recorded, of whole steps."""
    transitions: float
    """Of the successors, given the actions."""

    def __new__(cls, total: float, choices: float, transitions: float) -> Self:
        self = super().__new__(cls, total)
        self.choices, self.transitions = choices, transitions
        return self

    @property
    def total(self) -> float:
        """Both parts together, which is this number."""
        return float(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return LogLikelihood, (self.total, self.choices, self.transitions)


class Estimate(NamedTuple):
    """A number with its standard error and 95% interval, which are NaN if it has none."""

    estimate: float
    std_error: float
    low: float
    high: float


class Test(NamedTuple):
    """The outcome of a test."""

    statistic: float
    degrees_of_freedom: int
    p_value: float


class Bits(NamedTuple):
    """The mean log2 probability of a choice under three policies. Nearer zero is better."""

    model: float
    uniform: float
    counts: float | None
    """Of a smoothed table of counts, if there are other demonstrations to count."""


@dataclass(frozen=True)
class Score:
    """How well a model predicts some demonstrations."""

    episodes: int
    choices: float
    """Each counted by its weight. It is an `int` if it is whole."""
    log_likelihood: LogLikelihood
    bits_per_choice: Bits
    _summary: str = field(repr=False)
    _json: str = field(repr=False)

    @classmethod
    def _of(cls, fields: ScoreFields) -> Self:
        choices = float(fields["choices"])
        return cls(
            fields["episodes"],
            int(choices) if choices.is_integer() else choices,
            LogLikelihood(*fields["log_likelihood"]),
            Bits(*fields["bits_per_choice"]),
            fields["summary"],
            fields["json"],
        )

    def summary(self) -> str:
        """What `irl evaluate` prints."""
        return Summary(self._summary)

    def to_dict(self) -> dict[str, Any]:
        """What `irl evaluate --json` prints, less the times."""
        return dict(json.loads(self._json))
