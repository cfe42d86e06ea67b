"""A Bayesian model in NumPyro, in which the cost of mileage is a power of it."""

import jax
import numpyro
from numpyro.distributions import LogNormal, Normal
from numpyro.infer import MCMC, NUTS

import serd_irl as irl
from serd_irl.jax import log_likelihood

numpyro.enable_x64()
problem, true_weights = irl.example("buses")
likelihood = irl.Likelihood(problem)
table = likelihood.pairs.merge(problem.tables()["features"], how="left")
replacing, mileage = (-table[name].to_numpy() for name in problem.feature_names)


def model() -> None:
    replacement_cost = numpyro.sample("replacement_cost", Normal(0, 20))
    mileage_cost = numpyro.sample("mileage_cost", Normal(0, 10))
    power = numpyro.sample("power", LogNormal(0, 0.5))
    curve = mileage.max() * (mileage / mileage.max() + 1e-9) ** power
    rewards = -replacement_cost * replacing - mileage_cost * curve
    numpyro.factor("choices", log_likelihood(likelihood, rewards))


sampler = MCMC(NUTS(model, dense_mass=True), num_warmup=300, num_samples=500, progress_bar=False)
sampler.run(jax.random.key(0))
sampler.print_summary()
print(f"The truth has a power of 1, and\n{true_weights}")
