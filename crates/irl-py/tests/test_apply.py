"""Solving, scoring, simulating, and the posterior of `gpirl`."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import serd_irl as irl


def test_the_frames_of_a_solution_hold_what_its_table_does(machines, model, tmp_path):
    solution = irl.solve(machines, model, long_run=True, out=tmp_path / "table.csv")
    table = pd.read_csv(tmp_path / "table.csv")
    pd.testing.assert_frame_equal(solution.table, table)
    frames = {"probability": solution.policy, "q": solution.q, "reward": solution.rewards}
    for heading, frame in frames.items():
        assert_allclose(frame.to_numpy().ravel(), table[heading])
    assert_allclose(solution.occupancy.sum(), 1 / (1 - machines.discount), rtol=1e-5)
    assert solution.values.to_dict() == solution.to_dict()["values"]
    assert solution.long_run.to_dict() == solution.to_dict()["long_run"]


def test_weights_beside_a_model_are_a_counterfactual(machines, model):
    usual = irl.solve(machines, model, long_run=True).long_run
    dearer = irl.solve(machines, model, weights={"service_cost": 20}, long_run=True).long_run
    assert dearer["service"] < usual["service"]


def test_with_a_horizon_rows_are_steps_and_states(garden):
    problem = irl.Problem.from_tables(**garden, horizon=6)
    solution = irl.solve(problem, weights=[2], backup="max")
    assert solution.policy.shape == (18, 2)
    assert_allclose(solution.values[5], [0, 0.5, 3])
    assert_allclose(solution.policy.loc[5], 0.5)
    assert_allclose(solution.q.loc[(4, 2), "go"], 0.5 + 0.9 * 3)


def test_goals_and_problems_without_a_solution(garden):
    problem = irl.Problem.from_tables(garden["transitions"], discount=1, goals=[3])
    values = irl.solve(problem, weights=[-1, -1, -1], goal=3, backup="max").values
    assert_allclose(values, [-2.25, -1, 0], atol=1e-6)
    with pytest.raises(irl.NoSolutionError, match="no finite value"):
        irl.solve(problem, weights=[1, 1, 1], goal=3)


def test_a_model_scores_its_own_data_as_its_fit_did(machines, model):
    score = irl.evaluate(machines, model)
    assert score.log_likelihood == pytest.approx(model.log_likelihood)
    assert score.bits_per_choice.uniform == pytest.approx(-1)
    assert "1000 choices" in score.summary()


def test_a_simulation_depends_on_its_seed_alone(machines, model, tmp_path):
    def play(**keywords):
        return irl.simulate(machines, model, episodes=20, steps=30, **keywords)

    played = play(seed=1, threads=1, out=tmp_path / "played.csv")
    assert played.equals(play(seed=1, threads=3))
    assert not played.equals(play(seed=2))
    assert (
        irl.fit(machines, played).to_dict() == irl.fit(machines, tmp_path / "played.csv").to_dict()
    )


def test_a_posterior_by_state(garden):
    problem = irl.Problem.from_tables(**garden)
    model = irl.fit(problem, method="gpirl", inducing=[1, 2, 3])
    posterior = irl.posterior(problem, model, contrast=(3, 1), samples=4000, level=0.8)
    assert model.weights.empty
    assert list(model.relevance.index) == ["sun"]
    pd.testing.assert_frame_equal(model.rewards, posterior.rewards)
    assert model.rewards["sd"][2] == model.to_dict()["rewards"]["2"]["sd"]

    samples, rewards = posterior.samples, posterior.rewards
    assert_allclose(samples.mean(), rewards["mean"], atol=0.1 * rewards.sd.max())
    assert_allclose(samples.std(), rewards.sd, rtol=0.1)
    assert posterior.contrast.mean == pytest.approx(rewards["mean"][3] - rewards["mean"][1])
    assert posterior.contrast.sd == pytest.approx((samples[3] - samples[1]).std(), rel=0.1)

    policy = posterior.policy
    assert_allclose(policy["mean"].groupby("state").sum(), 1)
    assert (policy.low < policy.high).all()
    assert list(posterior.doubt.index) == [1, 2, 3]


@pytest.mark.filterwarnings("ignore::serd_irl.IrlWarning")
def test_a_posterior_by_state_and_action(machines, model):
    ends = ("new", "run"), ("failing", "run")
    posterior = irl.posterior(machines, irl.fit(machines, method="gpirl"), contrast=ends)
    means = posterior.rewards["mean"]
    assert posterior.contrast.mean == pytest.approx(means[ends[0]] - means[ends[1]])
    assert posterior.samples.shape == (0, 10)
    linear = irl.posterior(machines, model, contrast=ends).contrast
    assert linear == pytest.approx(model.derive("8 * scrap_cost")[:2])
    with pytest.raises(ValueError, match="errors="):
        irl.posterior(machines, irl.fit(machines, errors="none"))


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({}, "there is no reward"),
        ({"model": {"scrap_cost": 1}}, "use weights="),
        ({"weights": np.ones(3)}, "give 2 numbers"),
        ({"weights": [1, np.nan]}, "not a finite number"),
        ({"weights": [1, 1], "start": "old"}, 'no state "old"'),
    ],
)
def test_bad_subjects_are_refused(machines, keywords, message):
    with pytest.raises(ValueError, match=message):
        irl.solve(machines, **keywords)
