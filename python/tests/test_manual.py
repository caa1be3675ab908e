"""The manual's Python runs, and what it says that it prints is what it prints."""

import inspect
import re
from pathlib import Path

import cluda as xp
import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_a_page_runs(page, capsys):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert blocks
    names = {}
    for block in blocks:
        exec(block, names)
        promised = re.findall(r"^ *print\(.*\)  # (.*)$", block, re.MULTILINE)
        assert capsys.readouterr().out.splitlines() == promised


def test_every_public_function_has_a_docstring():
    modules = [
        xp,
        xp.fft,
        xp.io,
        xp.linalg,
        xp.ndimage,
        xp.random,
        xp.signal,
        xp.sparse,
        xp.sparse.linalg,
        xp.special,
        xp.ndarray,
    ]
    members = [
        (name, member)
        for module in modules
        for name, member in inspect.getmembers(module, callable)
    ]
    own = [
        (name, member)
        for name, member in members
        if (getattr(member, "__module__", None) or "cluda").startswith("cluda")
    ]
    assert [name for name, member in own if not name.startswith("_") and not member.__doc__] == []
