"""The likelihood of any reward. The tests of PyTorch and JAX run where those are installed."""

import pickle
import runpy
from pathlib import Path

import numpy as np
import pytest

import serd_irl as irl

ROOT = Path(__file__).parents[3]
EXAMPLES = ROOT / "crates/irl-py/examples"


def machines(**changes):
    return irl.Problem.read(ROOT / "fixtures/machines").replace(**changes)


def weighted():
    tables = machines().tables()
    rows = tables.pop("demonstrations").assign(count=lambda rows: 0.5 + rows.index % 3)
    columns = {"episode": "machine", "step": "week", "state": "condition", "action": "decision"}
    columns["weight"] = "count"
    return irl.Problem.from_tables(**tables, demonstrations=rows, discount=0.9, columns=columns)


PROBLEMS = {
    "learned dynamics": machines,
    "a horizon": lambda: machines(horizon=40),
    "weights": weighted,
    "goals": lambda: irl.example("city", size=60, episodes=30).problem,
}
each_problem = pytest.mark.parametrize("make", PROBLEMS.values(), ids=PROBLEMS)
each_backup = pytest.mark.parametrize("backup", ["soft", "max"])


def arguments(likelihood):
    rewards = np.random.default_rng(0).uniform(-3, -2, len(likelihood.pairs))
    return [rewards, likelihood.counted] if len(likelihood.outcomes) else [rewards]


@each_problem
@each_backup
def test_a_linear_reward_scores_as_in_evaluate(make, backup):
    problem = make()
    weights = irl.fit(problem, method="mdce").weights
    score = irl.evaluate(problem, weights=weights, backup=backup, temperature=0.8).log_likelihood
    for transitions, expected in [(False, score.choices), (True, score)]:
        likelihood = irl.Likelihood(
            problem, backup=backup, temperature=0.8, transitions=transitions
        )
        features = likelihood.pairs.merge(problem.tables()["features"], how="left")
        value, _ = likelihood(features[weights.index].fillna(0) @ weights)
        assert value == pytest.approx(expected, abs=1e-4)


@each_problem
@each_backup
@pytest.mark.parametrize("transitions", [False, True])
def test_gradients_agree_with_finite_differences(make, backup, transitions):
    likelihood = irl.Likelihood(make(), backup=backup, transitions=transitions)
    given = arguments(likelihood)
    _, *gradients = likelihood(*given)
    for argument, gradient in zip(given, gradients, strict=True):
        for index in range(min(len(argument), 12)):
            values = []
            for shift in (1e-6, -2e-6, 1e-6):
                argument[index] += shift
                values.append(likelihood(*given)[0])
            assert gradient[index] == pytest.approx((values[0] - values[1]) / 2e-6, 1e-4, 1e-4)


def test_the_discount_may_be_overruled():
    rewards = -np.arange(5.0)
    overruled = irl.Likelihood(machines(), discount=0.5)(rewards)[0]
    assert overruled == irl.Likelihood(machines(discount=0.5))(rewards)[0]
    assert overruled != irl.Likelihood(machines())(rewards)[0]


def test_rewards_come_by_state_by_pair_or_as_a_table():
    likelihood = pickle.loads(pickle.dumps(irl.Likelihood(machines(), temperature=2)))
    by_state = np.array([[1.0], [0], [-1], [-3], [-4]])
    value, gradient = likelihood(by_state)
    for rewards in (by_state.repeat(2), by_state.repeat(2, axis=1)):
        other, slopes = likelihood(rewards)
        assert (other, slopes.shape) == (pytest.approx(value), rewards.shape)
        assert slopes.reshape(5, 2).sum(axis=1, keepdims=True) == pytest.approx(gradient)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ([np.zeros(7)], "5 states, or of the 10 pairs"),
        ([np.zeros((2, 5))], r"states by actions is \(5, 2\)"),
        ([[0, np.nan, 0, 0, 0]], "reward 1 is NaN"),
        ([np.zeros(5), [0.5, 0.5]], "each of the 4 outcomes"),
        ([np.zeros(5), [0.5, 0.5, 0.7, 0.7]], '"repair" must be at least 0 and sum to 1'),
    ],
)
def test_bad_arguments_are_refused(given, words):
    with pytest.raises(ValueError, match=words):
        irl.Likelihood(machines())(*given)


@each_problem
@each_backup
def test_torch_gradcheck(make, backup):
    torch = pytest.importorskip("torch")
    from serd_irl.torch import log_likelihood

    likelihood = irl.Likelihood(make(), backup=backup)
    given = [torch.tensor(array, requires_grad=True) for array in arguments(likelihood)]
    assert torch.autograd.gradcheck(lambda *given: log_likelihood(likelihood, *given), given)


@each_problem
@each_backup
def test_jax_check_grads(make, backup):
    jax = pytest.importorskip("jax")
    from jax.test_util import check_grads

    from serd_irl.jax import log_likelihood

    jax.config.update("jax_enable_x64", True)
    likelihood = irl.Likelihood(make(), backup=backup)
    function = jax.jit(lambda *given: log_likelihood(likelihood, *given))
    check_grads(function, tuple(arguments(likelihood)), order=1, eps=1e-6)


def test_a_network_recovers_objectworld_far_better_than_a_line():
    pytest.importorskip("torch")
    fits = runpy.run_path(str(EXAMPLES / "neural_reward.py"))["fits"]
    assert fits["neural"] > fits["linear"] + 0.2


def test_numpyro_recovers_the_costs():
    pytest.importorskip("numpyro")
    sampler = runpy.run_path(str(EXAMPLES / "numpyro_model.py"))["sampler"]
    draws = sampler.get_samples()
    for name, truth in {"replacement_cost": 10, "mileage_cost": 2.3, "power": 1}.items():
        assert abs(draws[name].mean() - truth) < 3 * draws[name].std()
    assert draws["replacement_cost"].std() < 2
