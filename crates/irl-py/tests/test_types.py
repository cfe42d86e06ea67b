"""Several types of expert, from frames."""

import pickle
from pathlib import Path

import pandas as pd
import pytest

import serd_irl as irl

OWNERS = Path(__file__).parents[3] / "fixtures" / "owners"


def owners(demonstrations, **keys):
    tables = {name: pd.read_csv(OWNERS / f"{name}.csv") for name in ["transitions", "features"]}
    return irl.Problem.from_tables(**tables, demonstrations=demonstrations, discount=0.9, **keys)


def test_shares_depend_on_a_column_of_rows_in_any_order():
    rows = pd.read_csv(OWNERS / "demonstrations.csv")
    rows.loc[rows.step > 0, "age"] = -1.0
    problem = pickle.loads(pickle.dumps(owners(rows.sample(frac=1, random_state=0))))
    model = irl.fit(problem, prior="none", types=2, vary="fee", type_shares=["age"])
    assert model.log_likelihood.choices == pytest.approx(-2918.476363, abs=1e-4)
    assert list(model.types.index) == [1, 2]
    assert model.types.share.sum() == pytest.approx(1)
    assert list(model.weights.index) == ["wear"]
    assert list(model.of_type(2).weights.index) == ["fee", "wear"]
    assert model.switching is None
    own, asked = irl.solve(problem, model.of_type(2)), irl.solve(problem, model, type=2)
    pd.testing.assert_series_equal(own.values, asked.values)
    with pytest.raises(ValueError, match="no type 3"):
        model.of_type(3)


def test_gaps_and_a_history_survive_pickling():
    rows = pd.read_csv(OWNERS / "moods.csv")
    problem = owners(rows[~rows.step.isin([10, 11, 12, 40])], history=2)
    options = {"types": 2, "vary": "fee", "switching": "fixed"}
    model = irl.fit(problem, **options)
    again = irl.fit(pickle.loads(pickle.dumps(problem)), **options)
    assert again.log_likelihood == pytest.approx(model.log_likelihood, abs=1e-6)
    assert list(model.switching.sum(axis=1)) == pytest.approx([1, 1])
    assert model.types.dwell[1] == pytest.approx(1 / model.switching.loc[1, 2])
    assert pickle.loads(pickle.dumps(model)).to_dict() == model.to_dict()


@pytest.mark.parametrize("as_periods", [False, True])
def test_dates_are_no_covariate_but_still_show_a_backward_log(as_periods):
    rows = pd.read_csv(OWNERS / "demonstrations.csv")
    days = pd.to_datetime(rows.pop("step"), unit="D", origin="2020-01-01")
    rows["day"] = days.dt.to_period("D") if as_periods else days
    with pytest.raises(ValueError, match="day"):
        irl.fit(owners(rows), types=2, vary="fee", type_shares=["day"])
    with pytest.raises(ValueError, match="day"):
        owners(rows[::-1])
