"""What the benchmark asks of a contestant, and how it is timed."""

import multiprocessing
import signal
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

Answer = dict[str, Any]
Result = TypeVar("Result")


@dataclass
class Request:
    """One workload, as `cargo xtask bench` describes it."""

    contestant: str
    repeats: int
    budget: float
    """No third run starts once this many seconds are spent."""
    job: str = ""
    folder: str = ""
    options: dict[str, Any] = field(default_factory=dict)
    weights: dict[str, float] = field(default_factory=dict)
    """The true reward weights."""
    outcomes: dict[str, dict[str, float]] = field(default_factory=dict)
    """The true outcome probabilities, by model."""
    command: list[str] = field(default_factory=list)
    target: float | None = None
    """The best log-likelihood known. A peer that can stop near it does."""

    def fastest(self, run: Callable[[], tuple[float, Result]]) -> tuple[float, Result]:
        """The shortest of several runs that time themselves, and the last result.

        Every other run has one BLAS thread, which is faster on small matrices.
        """
        began = time.perf_counter()
        best, result = run()
        for repeat in range(1, self.repeats):
            if repeat > 1 and time.perf_counter() - began > self.budget:
                break
            with threadpool_limits(1 if repeat % 2 else None, user_api="blas"):
                seconds, result = run()
            best = min(best, seconds)
        return best, result

    def race(self, methods: Mapping[str, Callable[[], Result]]) -> tuple[str, float, Result]:
        """The fastest method, its time and its result. A method that is far behind is stopped."""
        times: dict[str, float] = {}
        for name, method in methods.items():
            limit = min([60.0, *(2.5 * seconds + 0.05 for seconds in times.values())])
            if seconds := trial(method, limit):
                times[name] = seconds
        winner = min(times, key=times.__getitem__)
        seconds, result = self.fastest(lambda: timed(methods[winner]))
        return winner, min(seconds, times[winner]), result


def trial(work: Callable[[], Any], limit: float) -> float | None:
    """The seconds that `work` takes in a child process, unless it needs more of the processor than
    `limit`. Only a signal can stop a factorisation midway."""

    def run(sender: Connection) -> None:
        signal.setitimer(signal.ITIMER_PROF, limit)
        sender.send(timed(work)[0])

    receiver, sender = multiprocessing.Pipe()
    child = multiprocessing.get_context("fork").Process(target=run, args=[sender])
    child.start()
    child.join()
    if child.exitcode not in (0, -signal.SIGPROF):
        raise RuntimeError("a method failed")
    return float(receiver.recv()) if receiver.poll() else None


def timed(work: Callable[[], Result]) -> tuple[float, Result]:
    """The seconds that `work` takes, and its result."""
    began = time.perf_counter()
    result = work()
    return time.perf_counter() - began, result
