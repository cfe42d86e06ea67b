"""Agreement with software that was written elsewhere."""

import gymnasium
import numpy as np
import pytest
from numpy.testing import assert_allclose
from quantecon.markov import random_discrete_dp

import serd_irl as irl


@pytest.mark.parametrize("discount", [0.5, 0.95, 0.999])
@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("successors", [1, 3, 60])
def test_values_equal_those_of_quantecon(discount, sparse, successors):
    theirs = random_discrete_dp(
        60, 4, discount, k=successors, sparse=sparse, random_state=successors
    )
    pairs = (theirs.s_indices, theirs.a_indices) if sparse else None
    problem = irl.Problem.from_arrays(theirs.Q, theirs.R[..., None], discount=discount, pairs=pairs)
    ours, exact = irl.solve(problem, weights=[1], backup="max"), theirs.solve("policy_iteration")
    assert_allclose(ours.values, exact.v, rtol=0, atol=1e-6)
    assert list(ours.policy.idxmax(axis=1)) == list(exact.sigma)


def play(environment, policy, count):
    """Episodes in the real environment, and the share of them that reached the goal."""
    random, bounds = np.random.default_rng(0), policy.to_numpy().cumsum(axis=1)
    environment.reset(seed=0)
    episodes, wins = [], 0
    for _ in range(count):
        (state, _), steps, over = environment.reset(), [], False
        while not over:
            action = int(bounds[state, :-1].searchsorted(random.random()))
            steps.append((state, action))
            state, reward, ended, cut_off, _ = environment.step(action)
            over = ended or cut_off
        episodes.append([*steps, (state, None)])
        wins += reward
    return episodes, wins / count


@pytest.mark.parametrize("grip", [1 / 3, 0.7])
def test_frozen_lake_gives_up_its_slips_and_its_policy(grip):
    lake = gymnasium.make("FrozenLake-v1", is_slippery=True, success_rate=grip)
    known = irl.Problem.from_gymnasium(lake, "reward", discount=0.99)
    expert = irl.solve(known, weights={"reward": 50}).policy
    episodes, expert_wins = play(lake, expert, 1500)

    tiles = lake.unwrapped.desc.ravel()
    features = np.column_stack([tiles == b"G", tiles == b"H"])
    unknown = irl.Problem.from_gymnasium(lake, features, discount=0.99, dynamics="tied")
    model = irl.fit(unknown, episodes)

    slips = model.dynamics.loc[3]
    assert_allclose(slips.estimate[[0, 1, 2]], [(1 - grip) / 2, grip, (1 - grip) / 2], atol=0.01)
    learned = irl.solve(unknown, model).policy
    assert (learned - expert).abs().max(axis=None) < 0.05
    assert play(lake, learned, 1500)[1] > expert_wins - 0.04 > 0.3


@pytest.mark.parametrize("name", ["CliffWalking-v1", "Taxi-v4"])
def test_a_greedy_walk_earns_the_value_of_its_start(name):
    environment = gymnasium.make(name)
    problem = irl.Problem.from_gymnasium(environment, "reward", discount=1)
    solution = irl.solve(problem, weights=[1], backup="max")
    (state, _), ended, earned = environment.reset(seed=0), False, 0
    promised = solution.values[state]
    while not ended:
        state, reward, ended, cut_off, _ = environment.step(solution.q.loc[state].idxmax())
        earned += reward
        assert not cut_off
    assert earned == pytest.approx(promised)


def test_a_bare_table_serves_unless_its_ends_are_unclear():
    table = gymnasium.make("FrozenLake-v1").unwrapped.P
    assert len(irl.Problem.from_gymnasium(table, discount=0.9).states) == 16
    with pytest.raises(ValueError, match="only some steps"):
        irl.Problem.from_gymnasium(gymnasium.make("Taxi-v4").unwrapped.P, discount=0.9)
    with pytest.raises(ValueError, match="toy-text"):
        irl.Problem.from_gymnasium(gymnasium.make("CartPole-v1"), discount=0.9)
