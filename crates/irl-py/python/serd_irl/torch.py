"""The likelihood as a differentiable function in PyTorch, which this module imports."""

from typing import Any

import torch

from ._likelihood import Likelihood

__all__ = ["log_likelihood"]


class _LogLikelihood(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, likelihood: Likelihood, *inputs: torch.Tensor) -> torch.Tensor:
        value, *slopes = likelihood(*(given.detach().cpu().double().numpy() for given in inputs))
        context.save_for_backward(*map(torch.Tensor.new_tensor, inputs, slopes))
        return inputs[0].new_tensor(value)

    @staticmethod
    def backward(context: Any, scale: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise NotImplementedError("the likelihood has first derivatives only")
        return None, *(scale * slopes for slopes in context.saved_tensors)


def log_likelihood(
    likelihood: Likelihood, rewards: torch.Tensor, dynamics: torch.Tensor | None = None
) -> torch.Tensor:
    """`likelihood(rewards, dynamics)`, as a scalar that gradients flow back through."""
    inputs = [rewards] if dynamics is None else [rewards, dynamics]
    floats = (given if given.is_floating_point() else given.double() for given in inputs)
    return _LogLikelihood.apply(likelihood, *floats)
