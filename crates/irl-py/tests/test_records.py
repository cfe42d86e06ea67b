"""Frames, tensors and environments are read as they were meant."""

import datetime
import pickle

import gymnasium
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from gymnasium import wrappers
from numpy.testing import assert_allclose
from quantecon.markov import DiscreteDP

import serd_irl as irl

P = np.random.default_rng(0).dirichlet(np.ones(4), size=(4, 2))
FEATURES = np.random.default_rng(1).normal(size=(4, 2, 2))


@pytest.fixture(scope="module")
def log():
    problem = irl.Problem.from_arrays(P, FEATURES, discount=0.9)
    rows = irl.simulate(problem, weights=[1, -1], episodes=30, steps=12)
    return rows.dropna().astype("int64").reset_index(drop=True)


def make(demonstrations, **keys):
    return irl.Problem.from_arrays(P, FEATURES, demonstrations, discount=0.9, **keys)


def score(problem):
    """The two parts of the log-likelihood, which any misread row would change."""
    total = irl.evaluate(problem, weights=[1, -1]).log_likelihood
    return pytest.approx([total.choices, total.transitions], rel=1e-9)


def same(a, b):
    return score(a).expected == score(b)


MONTHS = pd.period_range("2020-11", periods=12, freq="M")
CLOCKS = {
    "months": MONTHS,
    "quarters": pd.period_range("2020Q3", periods=12, freq="Q"),
    "weeks": pd.period_range("2020-11-30", periods=12, freq="W"),
    "years": pd.period_range("2020", periods=12, freq="Y"),
    "month ends": MONTHS.to_timestamp(how="end").normalize(),
    "dates": pd.Index(MONTHS.to_timestamp().date),
    "summer time": pd.date_range("2021-03-22", periods=12, freq="D", tz="Europe/Paris"),
    "frames": pd.timedelta_range("1s", periods=12, freq="40ms"),
}


@pytest.mark.parametrize("clock", CLOCKS.values(), ids=CLOCKS)
def test_any_clock_gives_the_order_the_gaps_and_the_periods(log, clock):
    sparse = log.sample(frac=0.8, random_state=0)
    timed = sparse.assign(step=clock[sparse.step])
    assert same(make(timed), make(sparse))
    assert not same(make(timed), make(sparse, gaps="ignore"))
    late = make(timed, horizon=12, first_step=clock[0])
    assert same(late, make(sparse, horizon=12, first_step=0))
    assert same(late, pickle.loads(pickle.dumps(late)))
    episodes = [[(0, 1), (2, 0)]]
    assert same(late.with_demonstrations(episodes), make(episodes, horizon=12))


@pytest.mark.parametrize("clock", [*CLOCKS.values(), MONTHS.astype(str), pd.RangeIndex(12)])
def test_a_log_that_starts_with_the_newest_is_refused(log, clock):
    newest = log.assign(when=clock[log.step]).drop(columns="step")[::-1]
    for frame in (newest, newest.set_index("when")):
        with pytest.raises(ValueError, match='step = "when"'):
            make(frame)
        assert same(make(frame, columns={"step": "when"}), make(log))
    assert "when" in make(newest[::-1]).notes[0]


def test_counts_are_refused_until_mapped_and_then_survive_pickling(log):
    counts = log.value_counts(["state", "action"])
    with pytest.raises(ValueError, match='weight = "count"'):
        make(counts)
    counted = make(counts, columns={"weight": "count"})
    assert score(counted).expected == pytest.approx([score(make(log)).expected[0], 0])
    assert same(counted, pickle.loads(pickle.dumps(counted)))
    assert same(counted, counted.replace(discount=0.5).replace(discount=0.9))


@pytest.mark.parametrize("flags", [[0, 1], [False, True], ["no", "yes"]])
def test_options_that_were_not_chosen_are_no_steps(log, flags):
    long = pd.concat(
        log.assign(action=action, chosen=np.take(flags, (log.action == action) * 1))
        for action in (0, 1)
    )
    with pytest.raises(ValueError, match='weight = "chosen"'):
        make(long)
    assert same(make(long, columns={"weight": "chosen"}), make(log))


def test_a_horizon_is_not_added_where_the_periods_were_lost(log):
    assert same(make(log).replace(horizon=12), make(log, horizon=12))
    with pytest.raises(ValueError, match="own steps"):
        make(log[log.step > log.episode % 3]).replace(horizon=12)


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        lambda frame: pl.from_pandas(frame).lazy(),
        pa.Table.from_pandas,
        pa.RecordBatch.from_pandas,
        lambda frame: frame.to_records(index=False),
    ],
)
def test_other_frames_are_tables_and_not_arrays(log, convert):
    tables = make(log).tables()
    tables["features"] = tables["features"].rename(columns=str)
    converted = {name: convert(frame) for name, frame in tables.items()}
    assert same(irl.Problem.from_tables(**converted, discount=0.9), make(log))
    by_state = pd.DataFrame({"state": [3, 2, 1, 0], "sun": [3.0, 2, 1, 0]})
    for features in (by_state, by_state[::-1][["sun"]].reset_index(drop=True)):
        problem = irl.Problem.from_arrays(P, convert(features), discount=0)
        assert list(problem.feature_names) == ["sun"]
        assert_allclose(irl.solve(problem, weights=[1], backup="max").values, range(4))


def test_polars_dates_and_categories(log):
    dated = pl.from_pandas(log[log.step != 5]).with_columns(
        step=pl.lit(datetime.date(2020, 1, 1)) + pl.duration(weeks=pl.col("step")),
        action=pl.col("action").cast(pl.String).cast(pl.Categorical),
    )
    assert same(make(dated), make(log[log.step != 5]))


def test_each_table_may_have_its_own_headings_and_remarks(log):
    tables = make(log).tables()
    renamed = irl.Problem.from_tables(
        tables["transitions"].rename(columns={"state": "from", "next_state": "to"}).assign(by="me"),
        tables["features"].rename(columns={"state": "link"}).set_index("link").assign(by="me"),
        log.rename(columns={"state": "link"}),
        discount=0.9,
        columns={"state": "link", "next_state": "to", "transitions": {"state": "from"}},
        ignore=["by"],
    )
    assert list(renamed.states) == [0, 1, 2, 3]
    assert same(renamed, make(log))
    assert same(pickle.loads(pickle.dumps(renamed)).with_demonstrations(log), make(log))


def test_masks_survive_in_lists():
    with pytest.raises(ValueError, match="masked"):
        irl.Problem.from_arrays([[*np.ma.masked_less(part, 0.1)] for part in P], discount=0.9)
    with pytest.raises(ValueError, match="masked"):
        irl.Problem.from_arrays(P, list(np.ma.masked_less(FEATURES, 0)), discount=0.9)
    padded = np.array([[[1, 1], [2, 0], [0, 0]], [[3, 0], [0, 0], [0, 0]]])
    mask = np.array([[0, 0, 1], [0, 1, 1]], bool)[..., None].repeat(2, axis=2)
    assert same(make(list(np.ma.array(padded, mask=mask))), make([[(1, 1), (2, 0)], [(3, 0)]]))


def test_tensors_go_where_arrays_do():
    torch = pytest.importorskip("torch")
    episodes = [[(1, 1), (2, 0)], [(3, 0), (0, 1)]]
    tensor = torch.tensor(P, requires_grad=True)
    for transitions in (tensor, list(tensor), tensor.to_sparse()):
        for steps in (
            torch.tensor(episodes),
            [list(map(tuple, e)) for e in torch.tensor(episodes)],
        ):
            features = torch.tensor(FEATURES, requires_grad=True)
            problem = irl.Problem.from_arrays(transitions, features, steps, discount=0.9)
            assert same(problem, make(episodes))


def test_minus_infinity_makes_an_action_unavailable():
    rewards = FEATURES[..., 0].copy()
    rewards[[0, 2], [1, 0]] = -np.inf
    problem = irl.Problem.from_arrays(P, rewards[..., None], discount=0.9)
    exact = DiscreteDP(rewards, P, 0.9).solve("policy_iteration")
    assert_allclose(irl.solve(problem, weights=[1], backup="max").values, exact.v, atol=1e-6)
    with pytest.raises(ValueError, match="unavailable"):
        problem.with_demonstrations([[(0, 1)]])


def test_an_environment_keeps_its_starts_and_its_reward_wrappers():
    lake = gymnasium.make("FrozenLake-v1", is_slippery=False)
    shaped = wrappers.ClipReward(wrappers.TransformReward(lake, lambda r: 10 * r - 1), -1, 5)
    problem = irl.Problem.from_gymnasium(shaped, "reward", discount=0.9)
    assert set(problem.tables()["features"].reward) == {-1, 5}
    walks = irl.simulate(problem, weights=[1], episodes=50, steps=3)
    assert set(walks.state[walks.step == 0]) == {0}
    with pytest.raises(ValueError, match="NormalizeReward"):
        irl.Problem.from_gymnasium(wrappers.NormalizeReward(lake), "reward", discount=0.9)
    with pytest.warns(irl.IrlWarning, match="StickyAction"):
        irl.Problem.from_gymnasium(wrappers.StickyAction(lake, 0.5), discount=0.9)


def test_weights_may_be_a_tensor(log):
    weights = pytest.importorskip("torch").tensor([1.0, -1.0], requires_grad=True)
    scores = [irl.evaluate(make(log), weights=given) for given in (weights, [1, -1])]
    assert scores[0].log_likelihood == scores[1].log_likelihood
