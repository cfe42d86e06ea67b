"""What the benchmark asks of a contestant, and how it is timed."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

Answer = dict[str, Any]
Result = TypeVar("Result")


@dataclass
class Request:
    """One workload, as `cargo xtask bench` describes it."""

    contestant: str
    job: str
    folder: str
    options: dict[str, Any]
    weights: dict[str, float]
    """The true reward weights."""
    outcomes: dict[str, dict[str, float]]
    """The true outcome probabilities, by model."""
    command: list[str]
    target: float | None
    """The best log-likelihood known. A peer that can stop near it does."""
    repeats: int
    budget: float
    """No repeat starts once this many seconds are spent."""

    def fastest(self, run: Callable[[], tuple[float, Result]]) -> tuple[float, Result]:
        """The shortest of several runs that time themselves, and the last result."""
        began = time.perf_counter()
        best, result = run()
        for _ in range(self.repeats - 1):
            if time.perf_counter() - began > self.budget:
                break
            seconds, result = run()
            best = min(best, seconds)
        return best, result


def timed(work: Callable[[], Result]) -> tuple[float, Result]:
    """The seconds that `work` takes, and its result."""
    began = time.perf_counter()
    result = work()
    return time.perf_counter() - began, result
