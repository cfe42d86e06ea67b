"""The likelihood as a differentiable function in JAX, which this module imports."""

from contextlib import suppress
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ._errors import NoSolutionError
from ._likelihood import Likelihood

__all__ = ["log_likelihood"]


def _evaluate(likelihood: Likelihood, inputs: tuple[jax.Array, ...]) -> Any:
    def on_host(*arrays: Any) -> list[Any]:
        # A sampler steps back from such points, where an exception would end its run.
        results: tuple[Any, ...] = (-np.inf, *map(np.zeros_like, arrays))
        if all(np.isfinite(array).all() for array in arrays):
            with suppress(NoSolutionError):
                results = likelihood(*map(np.asarray, arrays))
        return [np.asarray(result, inputs[0].dtype) for result in results]

    shapes = [(), *(given.shape for given in inputs)]
    types = [jax.ShapeDtypeStruct(shape, inputs[0].dtype) for shape in shapes]
    return jax.pure_callback(on_host, types, *inputs, vmap_method="sequential")


def _value(likelihood: Likelihood, inputs: tuple[jax.Array, ...]) -> jax.Array:
    return _evaluate(likelihood, inputs)[0]


def _change(likelihood: Likelihood, primals: Any, tangents: Any) -> tuple[jax.Array, jax.Array]:
    value, *slopes = _evaluate(likelihood, primals[0])
    return value, sum(map(jnp.vdot, slopes, tangents[0]))


_differentiable = jax.custom_jvp(_value, nondiff_argnums=(0,))
_differentiable.defjvp(_change)


def log_likelihood(
    likelihood: Likelihood, rewards: jax.Array, dynamics: jax.Array | None = None
) -> jax.Array:
    """`likelihood(rewards, dynamics)`, for `grad`, `jit` and `vmap`. It has first derivatives only.

    It is minus infinity where the rewards have no finite value.
    """
    inputs = [rewards] if dynamics is None else [rewards, dynamics]
    return _differentiable(likelihood, tuple(jnp.asarray(given, float) for given in inputs))
