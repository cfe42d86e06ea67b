"""Threads, progress, Ctrl-C, and other processes."""

import _thread
import io
import multiprocessing
import pickle
import signal
import subprocess
import sys
import threading
import time

import pytest

import serd_irl as irl


class Terminal(io.StringIO):
    """Presses Ctrl-C as soon as it sees the progress of a bootstrap."""

    def isatty(self):
        return True

    def write(self, text):
        super().write(text)
        if " of 100000" in text:
            _thread.interrupt_main()


@pytest.fixture(scope="module")
def satellite():
    return irl.example("satellite", size=24).problem


def endless(problem, **keywords):
    # A process that a shell started in the background ignores Ctrl-C.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        irl.fit(problem, errors="bootstrap", replicates=100_000, **keywords)
    finally:
        signal.signal(signal.SIGINT, handler)


def is_idle():
    before = time.process_time()
    time.sleep(0.2)
    return time.process_time() - before < 0.01


def test_a_long_fit_shows_progress_and_stops_on_ctrl_c(satellite, monkeypatch):
    monkeypatch.setattr("sys.stderr", terminal := Terminal())
    with pytest.raises(KeyboardInterrupt):
        endless(satellite)
    *_, shown, blank, rest = terminal.getvalue().split("\r")
    assert " of 100000" in shown
    assert (blank, rest) == (" " * len(shown), "")
    assert any(is_idle() for _ in range(50))


def test_other_threads_run_during_a_quiet_fit(satellite, monkeypatch):
    monkeypatch.setattr("sys.stderr", terminal := Terminal())
    # The timer's thread needs the GIL.
    threading.Timer(1, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        endless(satellite, quiet=True)
    assert terminal.getvalue() == ""


def test_verbose_logs_that_call_alone(machines, capfd):
    irl.fit(machines, verbose=1)
    assert "DEBUG" in capfd.readouterr().err
    irl.fit(machines)
    assert capfd.readouterr() == ("", "")


def bootstrap(problem, threads=None):
    return irl.fit(problem, errors="bootstrap", replicates=40, threads=threads)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_starts_threads_of_its_own(machines):
    here = [bootstrap(machines, threads).to_dict() for threads in (None, 3)]
    with multiprocessing.get_context("fork").Pool(1) as pool:
        there = pool.starmap_async(bootstrap, [(machines, 3), (machines, None)]).get(timeout=60)
    assert [model.to_dict() for model in there] == here


def use_everything(folder):
    problem = irl.example("satellite", size=48, episodes=400).problem
    problem.write(folder / "problem")
    problem = pickle.loads(pickle.dumps(irl.Problem.read(folder / "problem")))
    model = irl.fit(problem.replace(discount=0.9), method="mdce", report=folder / "page.html")
    irl.solve(problem, weights={"gray": 1, "goal": 1}, out=folder / "solved.csv")
    irl.simulate(
        problem, weights={"gray": 1, "goal": 1}, episodes=500, steps=99, out=folder / "played.csv"
    )
    model.save(folder / "model.irl")
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*.csv")}


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_writes_large_tables(tmp_path):
    here = use_everything(tmp_path / "here")
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(use_everything, [tmp_path / "there"]).get(timeout=60) == here


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on the address space")
def test_what_cannot_fit_is_refused_and_python_lives_on():
    script = """
import resource
import serd_irl as irl
resource.setrlimit(resource.RLIMIT_AS, (6 << 30, 6 << 30))
problem = irl.example("triangle").problem
weights = dict.fromkeys(problem.feature_names, 0)
for job in (
    lambda: irl.simulate(problem, weights=weights, episodes=2000, steps=100_000),
    lambda: irl.solve(problem.replace(horizon=20_000_000), weights=weights),
):
    try:
        job()
    except ValueError as error:
        print(error)
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert run.stdout.count("GB of memory") == 2, run.stdout


def copied(thing):
    return pickle.loads(pickle.dumps(thing))


def test_problems_and_models_pickle_with_their_labels(garden):
    problem = irl.Problem.from_tables(**garden)
    model = irl.fit(copied(problem), method="gpirl")
    assert model.to_dict() == irl.fit(problem, method="gpirl").to_dict() == copied(model).to_dict()
    assert list(copied(problem).states) == list(copied(model).rewards.index) == [1, 2, 3]
    score = irl.evaluate(problem, model)
    assert copied(score).log_likelihood.choices == score.log_likelihood.choices


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_every_pickle_protocol_works(machines, protocol):
    problem, model = pickle.loads(pickle.dumps((machines, irl.fit(machines)), protocol))
    assert irl.fit(problem).to_dict() == model.to_dict()


def test_a_failure_pickles_with_its_model(machines):
    with pytest.raises(irl.ConvergenceError) as stopped:
        irl.fit(machines, max_iterations=1)
    assert copied(stopped.value).model.to_dict() == stopped.value.model.to_dict()


def test_the_dask_example_equals_the_serial_sweep(root, monkeypatch):
    monkeypatch.syspath_prepend(root / "crates/irl-py/examples")
    import dask_sweep

    problem, discounts = irl.example("buses").problem, dask_sweep.DISCOUNTS
    with dask_sweep.local_cluster() as cluster, dask_sweep.Client(cluster) as client:
        models = dask_sweep.sweep(client, problem, discounts)
    serial = [irl.fit(problem.replace(discount=discount)) for discount in discounts]
    assert [model.to_dict() for model in models] == [model.to_dict() for model in serial]
    assert len({model.log_likelihood for model in models}) == len(discounts)
