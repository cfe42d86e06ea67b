"""Arrays in every layout and storage describe the same problem."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import serd_irl as irl

STATES, ACTIONS = 5, 3
RANDOM = np.random.default_rng(0)
# Sixteenths, which every float type holds exactly.
P = RANDOM.multinomial(16, RANDOM.dirichlet([0.4] * STATES, (STATES, ACTIONS))) / 16
FEATURES = RANDOM.normal(size=(STATES, ACTIONS, 2))
WEIGHTS = [1.0, -2.0]
LAYOUTS = {"s,a,s'": P, "a,s,s'": P.transpose(1, 0, 2), "s,s',a": P.transpose(0, 2, 1)}


def solved(transitions, features=FEATURES, **keywords):
    problem = irl.Problem.from_arrays(transitions, features, discount=0.9, **keywords)
    return irl.solve(problem, weights=WEIGHTS, backup="max")


def q_iteration(transitions=P, rewards=FEATURES @ WEIGHTS):
    q = np.zeros((STATES, ACTIONS))
    for _ in range(300):
        q = rewards + 0.9 * transitions @ q.max(axis=1)
    return q


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", ["float16", "float32", ">f8", "longdouble", object])
@pytest.mark.parametrize("order", "CF")
def test_dense_arrays(layout, dtype, order):
    array = np.array(LAYOUTS[layout], dtype, order=order)
    assert_allclose(solved(array, layout=layout).q, q_iteration(), atol=1e-6)


@pytest.mark.parametrize("array", [*LAYOUTS.values(), P.tolist()])
def test_a_shape_that_allows_one_layout_needs_none(array):
    assert_allclose(solved(array).q, q_iteration(), atol=1e-6)


@pytest.mark.parametrize("dtype", [bool, "uint8", int])
def test_deterministic_arrays_of_whole_numbers(dtype):
    certain = np.eye(STATES, dtype=dtype)[P.argmax(axis=2)]
    assert_allclose(solved(certain).q, q_iteration(certain), atol=1e-6)


@pytest.mark.parametrize(
    "kind", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array, sparse.lil_matrix]
)
def test_sparse_matrices(kind):
    by_action = [kind(matrix) for matrix in LAYOUTS["a,s,s'"]]
    for solution in [
        solved(kind(P.reshape(-1, STATES)), layout="s,a,s'"),
        solved(sparse.vstack(by_action), layout="a,s,s'"),
        solved(by_action),
    ]:
        assert_allclose(solution.q, q_iteration(), atol=1e-6)


def test_pairs_place_rows_in_any_order_and_leave_actions_out():
    rows = np.random.default_rng(1).permutation(STATES * ACTIONS)[2:]
    pairs = np.divmod(rows, ACTIONS)
    rewards = np.full((STATES, ACTIONS), -np.inf)
    rewards[pairs] = FEATURES[pairs] @ WEIGHTS
    solution = solved(sparse.csr_array(P[pairs]), FEATURES[pairs], pairs=pairs)
    assert_allclose(solution.q.fillna(-np.inf), q_iteration(P, rewards), atol=1e-6)


def test_a_sparse_matrix_too_large_to_be_dense():
    states = 200_000
    ahead = sparse.eye_array(states, k=1) + sparse.eye_array(states, k=1 - states)
    problem = irl.Problem.from_arrays([sparse.eye_array(states), ahead], discount=0.5)
    values = irl.solve(problem, weights={0: 1}, backup="max").values
    assert_allclose(values[[0, states - 1, states - 2, 1]], [2, 1, 0.5, 0], atol=1e-6)


def test_features_of_states_and_labels():
    names = {"states": list("vwxyz"), "actions": [(0, 1), (1, 0), (0, 0)], "feature_names": "ab"}
    problem = irl.Problem.from_arrays(P, FEATURES[:, 0], discount=0.9, **names)
    q = irl.solve(problem, weights={"b": -2, "a": 1}, backup="max").q
    assert (list(q.index), list(q.columns)) == (names["states"], names["actions"])
    assert_allclose(q, q_iteration(P, FEATURES[:, :1] @ WEIGHTS), atol=1e-6)


def test_a_frame_of_features_is_matched_by_its_index():
    shuffled = pd.DataFrame(FEATURES[:, 0]).iloc[::-1]
    assert solved(P, shuffled).q.equals(solved(P, FEATURES[:, 0]).q)


@pytest.mark.parametrize("by_action", [False, True])
def test_a_terminal_state_loses_its_self_loops_and_pays_once(by_action):
    transitions, features = P.copy(), FEATURES[:, :1].repeat(ACTIONS, axis=1)
    transitions[2] = np.eye(STATES)[2]
    solution = solved(transitions, features if by_action else features[:, 0], terminal=[2])
    transitions[2] = 0
    expected = q_iteration(transitions, features @ WEIGHTS).max(axis=1)
    assert_allclose(solution.values, expected, atol=1e-6)
    assert solution.policy.loc[2].sum() == 0


def test_free_dynamics_are_learned_on_the_support():
    known = irl.Problem.from_arrays(P, FEATURES, discount=0.9)
    played = irl.simulate(known, weights=[0.3, -0.3], episodes=200, steps=200)
    steps = played.dropna()[["state", "action"]].to_numpy(int).reshape(200, 200, 2)
    model = irl.fit(irl.Problem.from_arrays(P > 0, FEATURES, steps, discount=0.9, dynamics="free"))
    assert_allclose(model.dynamics.estimate, P[P > 0], atol=0.06)
    assert list(model.dynamics.loc["0/0"].index) == list(np.flatnonzero(P[0, 0]))
    assert_allclose(model.weights[[0, 1]], [0.3, -0.3], atol=0.05)


def changed(array, at, value):
    array = array.copy()
    array[at] = value
    return array


@pytest.mark.parametrize(
    ("transitions", "keywords", "message"),
    [
        (np.full((3, 3, 3), 1 / 3), {}, "could be .* give the layout"),
        (sparse.csr_array(P.reshape(-1, STATES)), {}, "order of the rows is not known"),
        (P, {"layout": "a,s,s'"}, r"\(5, 3, 5\), which does not fit"),
        (P, {"layout": "sas"}, "there is no layout"),
        (P[0, 0], {}, "give three axes"),
        (P + 0j, {}, "complex128"),
        (changed(P, (1, 2), 0.1), {}, r"transitions\[state=1, action=2.* sum to 0.5"),
        (
            changed(P, (1, 2, 3), -1),
            {},
            r"\[state=1, action=2, next_state=3\]: the probability is -1",
        ),
        (changed(P, (1, 2, 3), np.nan), {}, r"\[state=1, action=2, next_state=3\]"),
        (changed(P, 1, 0), {}, 'state "1" has no action'),
        (P, {"features": FEATURES[:, :2]}, r"give \(5, k\) for states"),
        (P, {"features": changed(FEATURES, (4, 1), np.inf)}, r"features\[state=4, action=1\]"),
        (P, {"terminal": [2]}, "the same features under each"),
        (P, {"states": "vwxy"}, "4 labels, but the arrays have 5"),
        (P, {"actions": [1, "1", 2]}, '"1" twice'),
        (P, {"feature_names": ["a", "Action"]}, "no feature may be named"),
        (P[:, 0], {"pairs": ([0, 1, 2, 3, -1], [0] * 5)}, "two arrays of 5 indices"),
    ],
)
def test_bad_arrays_are_refused(transitions, keywords, message):
    with pytest.raises(ValueError, match=message):
        solved(transitions, **keywords)
