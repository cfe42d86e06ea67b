"""Published libraries, each called in its fastest way. Imports and compilation are not timed."""

from functools import partial
from pathlib import Path
from typing import Any

import arrays
import numpy as np
import pandas as pd
from request import Answer, Request, timed


def quantecon(request: Request) -> Answer:
    """The best of modified policy iteration's settings, or policy iteration near discount 1."""
    from quantecon.markov import DiscreteDP

    problem = arrays.read(request)
    rewards = problem.features @ problem.weights
    states, actions = problem.state_of_pair, problem.action_of_pair
    forms = [(rewards, problem.transitions, problem.discount, states, actions)]
    if problem.transitions.nnz > np.prod(problem.transitions.shape) / 4:
        forms.append((rewards, problem.transitions.toarray(), problem.discount, states, actions))
    settings: list[dict[str, Any]] = [{"method": "pi"}]
    if problem.discount <= 0.999:
        settings = [{"method": "mpi", "epsilon": 2e-6, "k": k} for k in (10, 30, 100)]

    def solve(form: tuple[Any, ...], setting: dict[str, Any], max_iter: int = 10**5) -> Any:
        return DiscreteDP(*form).solve(max_iter=max_iter, **setting).v

    runs = []
    for form in forms:
        for setting in settings:
            solve(form, setting, max_iter=2)
            runs.append(request.fastest(partial(timed, partial(solve, form, setting))))
    seconds, values = min(runs, key=lambda run: run[0])
    return {"seconds": seconds, "values": dict(zip(problem.states, values, strict=True))}


def econirl(request: Request) -> Answer:
    """The nested fixed point estimator, which is MDCE, on dense arrays."""
    import jax.numpy as jnp
    from econirl.core.types import DDCProblem, Panel, Trajectory
    from econirl.estimation.nfxp import NFXPEstimator
    from econirl.preferences.action_reward import ActionDependentReward

    problem = arrays.read(request)
    states = len(problem.states)
    actions = len(problem.pairs) // states
    dense = problem.transitions.toarray().reshape(states, actions, states).transpose(1, 0, 2)
    rows = problem.demonstrations()
    trajectory = Trajectory(
        states=jnp.asarray(problem.state_of_pair[rows["pair"]]),
        actions=jnp.asarray(problem.action_of_pair[rows["pair"]]),
        next_states=jnp.asarray(problem.states.get_indexer(pd.Index(rows["next_state"]))),
    )
    features = jnp.asarray(problem.features.reshape(states, actions, -1))
    estimate = partial(
        NFXPEstimator(inner_solver="policy", compute_hessian=False).estimate,
        Panel([trajectory]),
        ActionDependentReward(features, list(request.weights)),
        DDCProblem(states, actions, problem.discount),
        jnp.asarray(dense),
    )
    estimate()
    seconds, result = request.fastest(partial(timed, estimate))
    return {"seconds": seconds, "log_likelihood": float(result.log_likelihood)}


def pandas(request: Request) -> Answer:
    """Parses the tables, and neither validates nor counts them."""
    tables = list(Path(request.folder).glob("*.csv"))
    seconds, _ = request.fastest(lambda: timed(lambda: [pd.read_csv(path) for path in tables]))
    return {"seconds": seconds}
