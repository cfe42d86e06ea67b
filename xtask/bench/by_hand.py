"""What an expert would write with SciPy: sparse LU, the adjoint gradient and BFGS."""

from collections.abc import Callable
from typing import Any

import arrays
import numpy as np
import pandas as pd
from arrays import Floats
from request import Answer, Request, timed
from scipy import optimize, sparse
from scipy.sparse.linalg import splu

Objective = Callable[[Floats], tuple[float, Floats]]


def maximise(request: Request, objective: Objective, start: Floats, choices: int) -> float:
    """BFGS, stopped as soon as it is within 0.001 nats of the best optimum known."""

    def loss(weights: Floats) -> tuple[float, Floats]:
        value, gradient = objective(weights)
        return -value / choices, -gradient / choices

    def stop(intermediate_result: Any) -> None:
        if request.target and -intermediate_result.fun * choices > request.target - 1e-3:
            raise StopIteration

    options = {"gtol": 1e-10, "maxiter": 10**4}
    result = optimize.minimize(loss, start, jac=True, method="BFGS", callback=stop, options=options)
    return float(-result.fun * choices)


def soft_likelihood(problem: arrays.Arrays) -> Objective:
    """The likelihood of a reward for each pair, by Newton's method from a warm start."""
    moves = problem.discount * problem.transitions
    pairs, states = moves.shape
    counts = np.bincount(problem.demonstrations()["pair"], minlength=pairs)
    owner = problem.state_of_pair
    firsts = np.searchsorted(owner, np.arange(states + 1))
    visits = np.add.reduceat(counts, firsts[:-1])
    values = np.zeros(states)

    def likelihood(rewards: Floats) -> tuple[float, Floats]:
        nonlocal values
        while True:
            q = rewards + moves @ values
            best = np.maximum.reduceat(q, firsts[:-1])
            backed_up = best + np.log(np.add.reduceat(np.exp(q - best[owner]), firsts[:-1]))
            log_policy = q - backed_up[owner]
            policy = np.exp(log_policy)
            mixing = sparse.csr_matrix((policy, np.arange(pairs), firsts))
            factors = splu((sparse.identity(states) - mixing @ moves).tocsc())
            if np.abs(backed_up - values).max() < 1e-6 * (1 - problem.discount):
                break
            values = values + factors.solve(backed_up - values)
        slopes = counts - visits[owner] * policy
        return counts @ log_policy, slopes + policy * factors.solve(moves.T @ slopes, "T")[owner]

    return likelihood


def soft_newton(request: Request) -> Answer:
    """MDCE, on that likelihood."""
    problem = arrays.read(request)
    features, choices = problem.features, len(problem.demonstrations())

    def fit() -> tuple[float, float]:
        likelihood = soft_likelihood(problem)

        def objective(weights: Floats) -> tuple[float, Floats]:
            value, slopes = likelihood(features @ weights)
            return value, slopes @ features

        return timed(lambda: maximise(request, objective, np.zeros(features.shape[1]), choices))

    seconds, value = request.fastest(fit)
    return {"seconds": seconds, "log_likelihood": value}


def recursive_logit(request: Request) -> Answer:
    """Route choice, with one factorisation for all goals. It is given a feasible start."""
    problem = arrays.read(request)
    rows, states = problem.demonstrations(), len(problem.states)
    tail, head, features = problem.state_of_pair, problem.transitions.indices, problem.features
    column, labels = pd.factorize(rows["goal"])
    goals = problem.states.get_indexer(labels)
    taken = rows["pair"].to_numpy()
    each_goal = np.zeros((states, len(goals)), order="F")
    each_goal[goals, np.arange(len(goals))] = 1

    def objective(weights: Floats) -> tuple[float, Floats]:
        attraction = np.exp(features @ weights)
        network = sparse.csc_matrix((attraction, (tail, head)), shape=(states, states))
        factors = splu(sparse.identity(states, format="csc") - network)
        z = factors.solve(each_goal)
        before, after = z[tail[taken], column], z[head[taken], column]
        if not (z.min() > -1e-12 and min(before.min(), after.min()) > 0):
            return -1e30, np.zeros_like(weights)
        pull = np.zeros_like(z)
        np.add.at(pull, (head[taken], column), 1 / after)
        np.add.at(pull, (tail[taken], column), -1 / before)
        flow = np.einsum("pg,pg->p", factors.solve(pull, "T")[tail], z[head]) * attraction
        seen = features[taken].sum(axis=0)
        return seen @ weights + np.log(after / before).sum(), seen + flow @ features

    start = 1.5 * problem.weights
    seconds, value = request.fastest(
        lambda: timed(lambda: maximise(request, objective, start, len(taken)))
    )
    return {"seconds": seconds, "log_likelihood": value}
