"""The code in the README, the manual and the docstrings runs."""

import doctest
import pkgutil
import re
from importlib import import_module
from pathlib import Path

import pytest

import fastgsa

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"(?<!<!-- not run -->\n)^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [p for p in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")] if BLOCK.search(p.read_text())]
MODULES = [
    module.name
    for module in pkgutil.walk_packages(fastgsa.__path__, "fastgsa.")
    if not module.name.startswith("fastgsa._kernels.gpu")
]


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for block in BLOCK.findall(page.read_text()):
        exec(compile(block, str(page), "exec"), names)
    assert names["gsa"] is fastgsa


def test_docstring_examples_give_what_they_show():
    results = [doctest.testmod(import_module(name)) for name in MODULES]
    assert sum(result.attempted for result in results) > 50
    assert [name for name, result in zip(MODULES, results, strict=True) if result.failed] == []


def test_every_limit_is_stated():
    sources = "".join(path.read_text() for path in Path(fastgsa.__file__).parent.rglob("*.py"))
    stated = re.findall(r"`(MAX_\w+)`", (ROOT / "docs/limits.md").read_text())
    assert sorted(stated) == sorted(re.findall(r"^(MAX_\w+) =", sources, re.MULTILINE))


def test_the_reference_lists_every_public_name():
    listed = set(
        re.findall(r"^::: fastgsa\.(\S+)", (ROOT / "docs/api.md").read_text(), re.MULTILINE)
    )
    assert listed == set(fastgsa.__all__)
