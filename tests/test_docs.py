"""The manual's examples run, and what it says of the code is current."""

import re
from importlib import import_module
from pathlib import Path

import pytest

from gsml_sdp.catalogue import SOLVERS, solvers_by_model
from gsml_sdp.text_table import markdown_table

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PUBLIC = ["", ".models", ".parts", ".theory", ".plots", ".io", ".datasets", ".synthetic"]


def examples(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda p: p.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(examples(page)), {})


@pytest.mark.parametrize(
    "page", [*PAGES, *sorted(ROOT.glob("reports/**/*.md"))], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#:]+)[#)]", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_table_of_models_and_solvers_is_the_codes():
    rows = [
        {"model": name} | dict.fromkeys(able, "yes") for name, able in solvers_by_model().items()
    ]
    table = markdown_table(rows, dict.fromkeys(["model", *SOLVERS], "{}"))
    assert table in (ROOT / "docs/solvers.md").read_text(encoding="utf-8"), f"paste:\n{table}"


@pytest.mark.parametrize("name", PUBLIC)
def test_the_reference_has_every_public_name(name):
    module, reference = import_module(f"gsml_sdp{name}"), (ROOT / "docs/reference.md").read_text()
    assert [public for public in module.__all__ if not re.search(rf"`{public}\b", reference)] == []
    assert all(hasattr(module, public) for public in module.__all__)
