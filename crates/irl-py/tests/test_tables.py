"""Frames and lists give what the same tables give as files."""

import numpy as np
import pandas as pd
import pytest

import serd_irl as irl


@pytest.fixture(scope="module")
def expected(root):
    return irl.fit(irl.Problem.read(root / "fixtures/garden/problem.toml")).to_dict()


def fitted(tables, **changes):
    return irl.fit(irl.Problem.from_tables(**{**tables, **changes})).to_dict()


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame,
        lambda frame: frame.convert_dtypes(),
        lambda frame: frame.astype(object),
        lambda frame: frame.astype("category"),
        lambda frame: frame.astype({"state": "float32"}),
        lambda frame: frame.astype({"state": "int8"}),
        lambda frame: frame.astype({"state": str}),
        lambda frame: frame.set_index("state"),
        lambda frame: frame.set_index("state", drop=False),
        lambda frame: frame.rename_axis("row"),
        lambda frame: frame.rename(columns={"state": " State"}),
        lambda frame: frame.reindex(range(len(frame) + 1)),
        lambda frame: frame.to_dict("list"),
    ],
)
def test_every_form_of_frame_gives_the_result_of_the_files(garden, expected, change):
    changed = {name: change(table) for name, table in garden.items() if name != "discount"}
    assert fitted(garden, **changed) == expected


def test_files_mix_with_frames(garden, expected, root):
    assert fitted(garden, demonstrations=root / "fixtures/garden/demonstrations.csv") == expected


def test_other_columns_of_demonstrations_may_hold_anything(garden, expected):
    log = garden["demonstrations"]
    log = log.assign(info=[{"a": 1}] * len(log), when=pd.Timestamp(2020, 1, 1))
    assert fitted(garden, demonstrations=log) == expected


def test_ragged_lists_are_episodes(garden, expected):
    groups = garden["demonstrations"].groupby("episode")
    episodes = [list(zip(rows.state, rows.action, strict=True)) for _, rows in groups]
    episodes[0][-1] = (1, None)
    assert fitted(garden, demonstrations=episodes) == expected
    assert fitted(garden, demonstrations=iter(episodes)) == expected
    assert fitted(garden, demonstrations=[np.array(one, object) for one in episodes]) == expected


def test_lists_of_states_serve_without_actions(garden):
    log = garden["demonstrations"]
    episodes = [list(rows.state) for _, rows in log.groupby("episode")]
    by_frame = fitted(garden, demonstrations=log.drop(columns="action"), recorded_actions=False)
    assert fitted(garden, demonstrations=episodes, recorded_actions=False) == by_frame


def test_lists_serve_a_problem_with_headings_of_its_own(machines, model):
    groups = machines.tables()["demonstrations"].groupby("machine")
    episodes = [list(zip(rows.condition, rows.decision, strict=True)) for _, rows in groups]
    assert irl.fit(machines, episodes).to_dict() == model.to_dict()


@pytest.mark.parametrize(
    "labels",
    [
        [10, 20, 30],
        [-1, 0, 1],
        [2**62, 2**62 + 1, 2**62 + 2],
        [0.5, 1e-7, 2.5],
        [(0, 0), (0, 1), (1, 1)],
        ["a", 2, (3,)],
    ],
)
def test_results_keep_the_labels_that_were_given(garden, expected, labels):
    states, actions = dict(zip([1, 2, 3], labels, strict=True)), {"wait": False, "go": True}
    for name in ["transitions", "features", "demonstrations"]:
        table = garden[name]
        for column in {"state", "next_state"} & set(table):
            table[column] = [states[state] for state in table[column]]
        if "action" in table:
            table["action"] = table.action.map(actions)
    problem = irl.Problem.from_tables(**garden)
    model = irl.fit(problem)
    assert model.to_dict() == expected
    policy = irl.solve(problem, model).policy
    assert (list(policy.index), list(policy.columns)) == (labels, [False, True])
    played = irl.simulate(problem, model, episodes=5, steps=20, start=labels[1])
    assert played.state[0] == labels[1]
    assert set(played.state) == set(labels)
    assert irl.evaluate(problem, model, played).choices == 100


def test_a_reward_per_state_is_labelled_by_state(garden):
    problem = irl.Problem.from_tables(garden["transitions"], discount=0)
    assert list(problem.feature_names) == [1, 2, 3]
    assert irl.solve(problem, weights={2: 5}, backup="max").values.to_dict() == {1: 0, 2: 5, 3: 0}


def test_demonstrations_alone_define_the_labels():
    episodes = [[(0, 0), (0, 1), (1, 0), (1, 1), (0, None)]]
    problem = irl.Problem.from_tables(demonstrations=episodes, discount=0.5)
    assert (list(problem.states), list(problem.actions)) == ([0, 1], [0, 1])


def test_a_problem_comes_back_from_its_tables_and_its_folder(garden, expected, tmp_path):
    problem = irl.Problem.from_tables(**garden)
    assert fitted(problem.tables(), discount=problem.discount) == expected
    assert irl.fit(irl.Problem.read(problem.write(tmp_path))).to_dict() == expected
    with pytest.raises(ValueError, match="exists"):
        problem.write(tmp_path)


def test_replacing_keys_equals_building_with_them(garden):
    problem = irl.Problem.from_tables(**garden, horizon=9)
    replaced = problem.replace(discount=0.5, horizon=None, fit={"method": "mdce"})
    assert irl.fit(replaced).to_dict() == fitted(garden, discount=0.5, fit={"method": "mdce"})
    assert (problem.discount, problem.horizon) == (0.9, 9)


def test_bad_rows_get_the_message_of_the_command(garden):
    garden["demonstrations"].loc[2, "action"] = "goo"
    with pytest.raises(ValueError, match=r'demonstrations:3: .*"goo"; did you mean "go"'):
        irl.Problem.from_tables(**garden)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"discount": 99}, "write 0.99"),
        ({"discount": float("nan")}, "discount: nan is not a finite number"),
        ({"terminals": [1]}, "unknown keyword `terminals`"),
        ({"terminal": np.array([False, True, False])}, "a mask is not"),
        ({"terminal": 7}, 'no state "7"'),
        ({"columns": {"episodes": "a"}}, "unknown keyword `episodes`"),
        ({"features": np.ones((3, 1))}, "features is a ndarray"),
        ({"features": {"state": [[1]], "sun": [1]}}, 'column "state" holds an unhashable'),
        ({"features": {"state": [1, 2, 3], "sun": [1, None, 2]}}, 'features:2: "sun" is empty'),
        ({"demonstrations": [(1, "go"), (2, "go")]}, "list of lists"),
        ({"demonstrations": [[(1, "go", 0.5)]]}, "list of lists"),
        ({"demonstrations": []}, "no rows"),
    ],
)
def test_bad_input_is_a_value_error(garden, change, message):
    with pytest.raises(ValueError, match=message):
        irl.Problem.from_tables(**{**garden, **change})


def test_a_field_of_a_packed_record_array_is_read_rightly(garden, expected):
    features = garden["features"]
    records = np.zeros(len(features), [("state", "i1"), ("sun", "f8")])
    records["state"], records["sun"] = features["state"], features["sun"]
    packed = pd.DataFrame({name: records[name] for name in records.dtype.names}, copy=False)
    assert not packed["sun"].to_numpy().flags.aligned
    assert fitted(garden, features=packed) == expected
