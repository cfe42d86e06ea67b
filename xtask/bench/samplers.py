"""What an expert would write with NumPyro: Newton's method in JAX, differentiated implicitly."""

from pathlib import Path
from typing import Any

import numpy as np
import numpyro
import pandas as pd
from request import timed

CHAINS = 4
numpyro.set_host_device_count(CHAINS)
numpyro.enable_x64()


def numpyro_nuts(folder: Path, seed: int) -> tuple[float, dict[str, Any]]:
    """The seconds of a second run on the machines, which compiles nothing, and its draws."""
    import jax
    import jax.numpy as jnp
    from numpyro import distributions, infer

    moves, log = pd.read_csv(folder / "transitions.csv"), pd.read_csv(folder / "log.csv")
    table = pd.read_csv(folder / "features.csv").set_index(["state", "action"])
    states, actions = (pd.Index(moves[column].unique()) for column in ("state", "action"))
    shape = len(states), len(actions)
    features = table.loc[pd.MultiIndex.from_product([states, actions])].to_numpy()
    outcome, _ = pd.factorize(moves["model"] + "/" + moves["outcome"])
    leads = np.zeros((*shape, len(states), outcome.max() + 1))
    cells = [states.get_indexer(moves["state"]), actions.get_indexer(moves["action"])]
    np.add.at(leads, (*cells, states.get_indexer(moves["next_state"]), outcome), 1)
    log["next"] = log.groupby("machine")["condition"].shift(-1)
    log = log.dropna(subset="decision")
    state, action = states.get_indexer(log["condition"]), actions.get_indexer(log["decision"])
    later = states.get_indexer(log["next"])
    choices, steps = np.zeros(shape), np.zeros(leads.shape[:3])
    np.add.at(choices, (state, action), 1)
    np.add.at(steps, (state[later >= 0], action[later >= 0], later[later >= 0]), 1)

    def newton_step(values: Any, rewards: Any, discounted: Any) -> Any:
        q = rewards + discounted @ values
        fixed_policy = jax.lax.stop_gradient(jax.nn.softmax(q)[..., None] * discounted).sum(axis=1)
        residual = jax.nn.logsumexp(q, axis=1) - values
        return values + jnp.linalg.solve(jnp.eye(len(states)) - fixed_policy, residual)

    def model() -> None:
        weights = [numpyro.sample(name, distributions.Normal(0, 10)) for name in table]
        shares = [numpyro.sample(name, distributions.Beta(1, 1)) for name in ("wear", "repair")]
        chances = leads @ jnp.array([part for share in shares for part in (share, 1 - share)])
        primitives = (features @ jnp.array(weights)).reshape(shape), 0.95 * chances
        held = jax.lax.stop_gradient(primitives)
        _, values = jax.lax.while_loop(
            lambda pair: jnp.abs(pair[1] - pair[0]).max() > 1e-4,
            lambda pair: (pair[1], newton_step(pair[1], *held)),
            (jnp.ones(len(states)), jnp.zeros(len(states))),
        )
        # One more step, at the solution, has the solution's own derivative.
        q = primitives[0] + primitives[1] @ newton_step(values, *primitives)
        transitions = (steps * jnp.log(jnp.where(steps > 0, chances, 1))).sum()
        numpyro.factor("steps", (choices * jax.nn.log_softmax(q)).sum() + transitions)

    initialise = infer.util.initialize_model(jax.random.key(seed), model)
    start, kernel = initialise.param_info.z, infer.hmc.hmc(initialise.potential_fn, algo="NUTS")

    def chain(key: Any) -> Any:
        first = kernel[0](start, num_warmup=300, dense_mass=True, rng_key=key)
        _, draws = jax.lax.scan(lambda at, _: (kernel[1](at), at.z), first, length=1300)
        return jax.tree.map(lambda each: each[300:], draws)

    run, keys = jax.pmap(chain), jax.random.split(jax.random.key(seed), CHAINS)
    jax.block_until_ready(run(keys))
    seconds, draws = timed(lambda: jax.block_until_ready(run(keys)))
    return seconds, {name: np.asarray(each) for name, each in draws.items()}


def least_effective(draws: dict[str, Any]) -> float:
    """ArviZ's bulk effective samples of the worst parameter, for both sides alike."""
    import arviz

    sizes = (arviz.ess(chains) for chains in draws.values())
    return min(map(float, sizes))
