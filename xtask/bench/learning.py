"""Times the likelihood of any reward and the sampler beside their peers: `learning.py SEED`."""

import sys
import tempfile
from pathlib import Path

import arrays
import by_hand
import numpy as np
import pandas as pd
import samplers
from request import timed

import serd_irl as irl

MACHINES = Path(__file__).parents[2] / "fixtures" / "machines"
REPEATS = 3


def row(name: str, ours: float, peer: str, theirs: float, agreement: str) -> None:
    cells = f"{1e3 * ours:.3g} | {peer} | {1e3 * theirs:.3g} | {theirs / ours:.3g}"
    print(f"| {name} | {cells} | {agreement} |", flush=True)


def any_reward(seed: int) -> None:
    """A call on the way of a gradient ascent: towards the truth, with noise in every reward."""
    problem, truth = irl.example("grid", size=64, episodes=200, seed=seed)
    with tempfile.TemporaryDirectory() as folder:
        problem.write(folder)
        plain = arrays.read_folder(Path(folder), {str(k): v for k, v in truth.items()}, {})
        peers = [by_hand.soft_likelihood(plain) for _ in range(REPEATS)]
    order = plain.pairs.get_indexer(pd.MultiIndex.from_frame(irl.Likelihood(problem).pairs))
    noise = np.random.default_rng(seed).normal(0, 0.01, (40, len(order))).cumsum(axis=0)
    path = np.linspace(0, 1, len(noise))[:, None] * (plain.features @ plain.weights) + noise
    own_path = np.ascontiguousarray(path[:, order])

    def along(likelihood: by_hand.Objective, rewards: arrays.Floats) -> tuple[float, float]:
        return timed(lambda: [likelihood(step)[0] for step in rewards][-1])

    ours, value = min(along(irl.Likelihood(problem), own_path) for _ in range(REPEATS))
    theirs, other = min(along(peer, path) for peer in peers)
    assert abs(value - other) < 1e-3, f"the log-likelihoods differ by {value - other}"
    agreement = f"within {abs(value - other):.0e} nats"
    row("any reward, grid 64", ours / len(path), "SciPy", theirs / len(path), agreement)


def sampling(seed: int) -> None:
    """The time for 1,000 effective samples of the worst parameter, without compilation."""
    problem = irl.Problem.read(MACHINES)
    ours, model = min(
        (
            timed(lambda: irl.fit(problem, errors="posterior", weight_prior=(0, 10), seed=seed))
            for _ in range(REPEATS)
        ),
        key=lambda run: run[0],
    )
    theirs, draws = samplers.numpyro_nuts(MACHINES, seed)
    assert model.draws is not None
    own = {str(k): v.to_numpy().reshape(samplers.CHAINS, -1) for k, v in model.draws.items()}
    names = model.weights.index
    gap = max(abs(own[name].mean() - draws[name].mean()) / own[name].std() for name in names)
    assert gap < 0.2, f"the posterior means differ by {gap} sd"
    ours *= 1000 / samplers.least_effective(own)
    theirs *= 1000 / samplers.least_effective(draws)
    row("1,000 effective samples", ours, "NumPyro", theirs, f"means within {gap:.2f} sd")


if __name__ == "__main__":
    print("| Workload | Python | Peer | Its time | Ratio | Agreement |")
    print("|---|--:|---|--:|--:|---|")
    for workload in (any_reward, sampling):
        workload(int(sys.argv[1]))
