"""Animals in a binary maze, of four types that switch by a matrix for each node.

The peer is one start: forward-backward over all episodes at once, dense Newton solves from a warm
start, the adjoint gradient, and L-BFGS.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import scoring
from arrays import Floats
from request import Answer, Request, timed
from scipy import optimize, sparse, special

DISCOUNT, NODES, TYPES, EPISODES, STEPS = 0.95, 127, 4, 190, 500
ITERATIONS = 200
ACTIONS = ["left", "right", "back"]
NODE = np.arange(NODES)
# Indexed `[node, action]`. A step into a wall stays where it is.
CHILDREN = 2 * NODE[:, None] + [1, 2]
MOVES = np.column_stack(
    [np.where(CHILDREN < NODES, CHILDREN, NODE[:, None]), np.maximum((NODE - 1) // 2, 0)]
)
LEADS = (MOVES[..., None] == NODE).astype(float)
STICKY = 3 * np.eye(TYPES)


def solve(rewards: Floats, values: Floats) -> tuple[Floats, Floats]:
    """Improves the values in place. Returns each type's log-policy, and its linear system."""
    while True:
        q = rewards[..., None] + DISCOUNT * values[:, MOVES]
        odds = np.exp(q - (best := q.max(2, keepdims=True)))
        backed_up = best + np.log(total := odds.sum(2, keepdims=True))
        system = np.eye(NODES) - DISCOUNT * ((odds / total)[:, :, None] @ LEADS)[:, :, 0]
        if np.abs(residual := backed_up - values[..., None]).max() < 1e-6:
            return q - backed_up, system
        values += np.linalg.solve(system, residual)[..., 0]


def write(request: Request) -> Answer:
    rng, folder = np.random.default_rng(request.options["seed"]), Path(request.folder)
    policy = np.exp(solve(rng.normal(size=(TYPES, NODES)), np.zeros((TYPES, NODES)))[0])
    switching = special.softmax(STICKY + rng.normal(size=(NODES, TYPES, TYPES)), axis=2)
    nodes, types, rows = np.zeros(EPISODES, int), rng.integers(TYPES, size=EPISODES), []
    for _ in range(STEPS):
        chosen = scoring.draw(rng, policy[types, nodes])
        row = {"episode": range(EPISODES), "state": nodes, "action": np.array(ACTIONS)[chosen]}
        rows.append(pd.DataFrame(row))
        nodes, types = MOVES[nodes, chosen], scoring.draw(rng, switching[nodes, types]).astype(int)
    episodes = pd.concat(rows).sort_values("episode", kind="stable")
    episodes.to_csv(folder / "episodes.csv", index=False)
    moves = {"state": NODE.repeat(3), "action": ACTIONS * NODES, "next_state": MOVES.ravel()}
    pd.DataFrame(moves | {"probability": 1}).to_csv(folder / "moves.csv", index=False)
    (folder / "problem.toml").write_text(
        f'discount = {DISCOUNT}\ntransitions = "moves.csv"\ndemonstrations = "episodes.csv"'
    )
    return {}


def climb(episodes: pd.DataFrame, rng: np.random.Generator) -> float:
    """The log-posterior after so many steps, with an sd of 1 on each reward and each offset."""
    nodes = episodes["state"].to_numpy().reshape(EPISODES, STEPS).T.copy()
    chosen = pd.Categorical(episodes["action"], ACTIONS).codes.reshape(EPISODES, STEPS).T
    pairs, values = 3 * nodes + chosen, np.zeros((TYPES, NODES))
    by_pair, by_node = (
        sparse.csr_array(
            (np.ones(keys.size), (keys.ravel(), np.arange(keys.size))), (rows, keys.size)
        )
        for keys, rows in ((pairs, 3 * NODES), (nodes[:-1], NODES))
    )

    def objective(x: Floats) -> tuple[float, Floats]:
        rewards, offsets, general = np.split(x, [TYPES * NODES, TYPES * NODES * (1 + TYPES)])
        logs, system = solve(rewards.reshape(TYPES, NODES), values)
        logits = offsets.reshape(NODES, TYPES, TYPES) + general.reshape(TYPES, TYPES)
        switching, policy = special.softmax(logits, axis=2), np.exp(logs)
        seen, matrices = policy.reshape(TYPES, -1).T[pairs], switching[nodes[:-1]]
        forward, later, scales = np.empty_like(seen), np.ones_like(seen), np.empty(nodes.shape)
        now = np.full((EPISODES, TYPES), 1 / TYPES)
        for step in range(STEPS):
            now = now * seen[step]
            scales[step] = now @ np.ones(TYPES)
            forward[step] = now / scales[step, :, None]
            if step + 1 < STEPS:
                now = np.einsum("ej,ejk->ek", forward[step], matrices[step])
        seen /= scales[..., None]
        for step in range(STEPS - 1, 0, -1):
            seen[step] *= later[step]
            later[step - 1] = np.einsum("ejk,ek->ej", matrices[step - 1], seen[step])

        counts = (by_pair @ (forward * later).reshape(-1, TYPES)).T.reshape(logs.shape)
        products = np.einsum("tej,tek->tejk", forward[:-1], seen[1:]).reshape(-1, TYPES**2)
        switches = switching * (by_node @ products).reshape(switching.shape)
        by_logit = switches - switches.sum(2, keepdims=True) * switching
        slopes = counts - counts.sum(2, keepdims=True) * policy
        arrivals = DISCOUNT * slopes.reshape(TYPES, -1) @ LEADS.reshape(-1, NODES)
        flow = np.linalg.solve(system.transpose(0, 2, 1), arrivals[..., None])
        gradient = [flow.ravel() - rewards, by_logit.ravel() - offsets, by_logit.sum(0).ravel()]
        value = np.log(scales).sum() - (rewards @ rewards + offsets @ offsets) / 2
        return -value, -np.concatenate(gradient)

    start = [0.5 * rng.normal(size=TYPES * NODES), np.zeros(NODES * TYPES**2), STICKY.ravel()]
    limit = {"maxiter": ITERATIONS}
    found = optimize.minimize(
        objective, np.concatenate(start), jac=True, method="L-BFGS-B", options=limit
    )
    return float(-found.fun)


def peer(request: Request) -> Answer:
    episodes = pd.read_csv(Path(request.folder) / "episodes.csv")
    rng = np.random.default_rng(request.options["seed"])
    seconds, value = request.fastest(lambda: timed(lambda: climb(episodes, rng)))
    return {"seconds": seconds, "objective": value}
