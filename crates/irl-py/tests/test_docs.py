"""The documentation's examples run, and its docstrings are whole."""

import inspect
import re
from pathlib import Path

import pytest

import serd_irl as irl

ROOT = Path(__file__).parents[3]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "crates/irl-py/README.md", ROOT / "docs/python.md", *ROOT.glob("README.md")]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_the_python_blocks_of_a_page_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks, names = BLOCK.findall(page.read_text("utf-8")), {}
    assert blocks
    for block in blocks:
        exec(block, names)


def test_everything_public_has_a_docstring():
    public = [getattr(irl, name) for name in irl.__all__]
    members = [
        member
        for owner in (irl.Problem, irl.Model, irl.Solution)
        for name, member in inspect.getmembers(owner)
        if not name.startswith("_")
    ]
    assert [thing for thing in public + members if not thing.__doc__] == []
