from pathlib import Path

import pandas as pd
import pytest

import serd_irl as irl


@pytest.fixture(scope="session")
def root():
    return Path(__file__).parents[3]


@pytest.fixture(scope="session")
def machines(root):
    """Tied dynamics, features by action, and demonstrations under headings of their own."""
    return irl.Problem.read(root / "fixtures/machines")


@pytest.fixture(scope="session")
def model(machines):
    return irl.fit(machines)


@pytest.fixture
def garden(root):
    """The keywords of `from_tables` for a problem with known dynamics and numbered states."""
    names = ["transitions", "features", "demonstrations"]
    tables = {name: pd.read_csv(root / f"fixtures/garden/{name}.csv") for name in names}
    return {**tables, "discount": 0.9}
