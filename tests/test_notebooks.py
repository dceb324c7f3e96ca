"""The notebooks run, what they claim holds, and the committed copies are fit to read."""

import ast
import json
import re
import sys
import tomllib
from importlib import import_module
from pathlib import Path

import nbformat
import pytest
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError

import gsml_sdp

FOLDER = Path(__file__).parents[1] / "notebooks"
NOTEBOOKS = sorted(FOLDER.glob("*.ipynb"), key=lambda path: int(path.name.split("-")[0]))
CLAIMS = tomllib.loads(Path(__file__).with_name("notebook_claims.toml").read_text())
PUBLIC_MODULES = {"datasets", "models", "parts", "plots", "synthetic", "theory"}
MACHINE_PATH = re.compile(r"/(home|Users|tmp|usr|opt|var)/|site-packages|\w\.py:\d+")

each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def execute(notebook, folder):
    """Run in place on this interpreter, whatever kernels are installed."""
    spec = {
        "argv": [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"],
        "env": {
            "MPLBACKEND": "module://matplotlib_inline.backend_inline",
            "IPYTHONDIR": str(folder / "ipython"),
        },
    }
    (folder / "current").mkdir()
    (folder / "current" / "kernel.json").write_text(json.dumps(spec))
    specs = KernelSpecManager(kernel_dirs=[str(folder)])
    manager = AsyncKernelManager(kernel_name="current", kernel_spec_manager=specs)
    client = NotebookClient(
        notebook, km=manager, timeout=600, record_timing=False, coalesce_streams=True
    )
    client.execute(cwd=str(folder), cleanup_kc=True)


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def assert_clean_outputs(notebook):
    outputs = [output for cell in code_cells(notebook) for output in cell.outputs]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    for output in outputs:
        assert output.output_type != "error", output
        assert output.get("name") != "stderr", output.text
        text = output.get("text") or output.get("data", {}).get("text/plain", "")
        assert not MACHINE_PATH.search(text), text


def is_public(dotted):
    package, *inner = dotted.split(".")
    if package != "gsml_sdp" or not inner:
        return package != "gsml_solvers"
    if inner[0] in PUBLIC_MODULES and len(inner) == 2:
        return inner[1] in import_module(f"gsml_sdp.{inner[0]}").__all__
    return len(inner) == 1 and inner[0] in {*gsml_sdp.__all__, *PUBLIC_MODULES}


def private_names(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Attribute) and node.attr.startswith("_"):
            yield node.attr
        elif isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = (prefix + alias.name for alias in node.names)
            yield from (name for name in names if not is_public(name))


def with_claims(notebook, claims):
    """A copy in which each claim follows the cell that it is about."""
    ids, cells = [cell.id for cell in notebook.cells], list(notebook.cells)
    for name in sorted(claims, key=ids.index, reverse=True):
        cells.insert(ids.index(name) + 1, nbformat.v4.new_code_cell(claims[name]))
    return nbformat.v4.new_notebook(cells=cells, metadata=notebook.metadata)


def test_the_index_lists_them_all_in_order():
    listed = re.findall(r"\]\((.+\.ipynb)\)", (FOLDER / "README.md").read_text(encoding="utf-8"))
    assert listed == [path.name for path in NOTEBOOKS]
    assert [int(name.split("-")[0]) for name in listed] == list(range(1, 11))


@pytest.mark.slow
@each_notebook
def test_runs_cleanly(path, tmp_path):
    notebook = with_claims(nbformat.read(path, as_version=4), CLAIMS[path.stem])
    execute(notebook, tmp_path)
    assert_clean_outputs(notebook)


@each_notebook
def test_committed_copy_reads_well_unopened(path):
    notebook = nbformat.read(path, as_version=4)
    nbformat.validate(notebook)
    cells = code_cells(notebook)
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    assert not any("execution" in cell.metadata for cell in cells)
    assert_clean_outputs(notebook)
    assert path.stat().st_size < 250_000


@each_notebook
def test_ends_with_exercises_and_then_their_folded_solutions(path):
    cells = nbformat.read(path, as_version=4).cells
    heading = [cell.source for cell in cells].index("## Solutions")
    assert cells[heading].metadata["jp-MarkdownHeadingCollapsed"]
    solutions = [n for n, cell in enumerate(cells) if cell.source.startswith("**Solution")]
    assert cells[heading - 1].source.count("**Exercise") == len(solutions) >= 2
    assert all(number > heading and cells[number + 1].get("outputs") for number in solutions)


@each_notebook
def test_leaves_its_checks_to_the_tests(path):
    trees = (ast.parse(cell.source) for cell in code_cells(nbformat.read(path, as_version=4)))
    assert not any(isinstance(node, ast.Assert) for tree in trees for node in ast.walk(tree))


def test_the_new_penalty_and_the_new_solver_are_short():
    cells = {cell.id: cell.source for cell in nbformat.read(NOTEBOOKS[7], as_version=4).cells}
    assert max(len(cells[name].splitlines()) for name in ("penalty", "solver")) < 20


@each_notebook
def test_uses_only_the_public_interface(path):
    cells = code_cells(nbformat.read(path, as_version=4))
    assert [name for cell in cells for name in private_names(cell.source)] == []


@pytest.mark.parametrize(
    "source",
    [
        "import gsml_solvers.core.result",
        "from gsml_sdp import checks",
        "from gsml_sdp.solving.solve import solve",
        "from gsml_sdp.models import gsml",
        "result._iterate",
    ],
)
def test_private_names_are_noticed(source):
    assert list(private_names(source))


@pytest.mark.slow
def test_a_false_claim_fails_the_run(tmp_path):
    lesson = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell("x = 1", id="only")])
    notebook = with_claims(lesson, {"only": "assert x > 2"})
    with pytest.raises(CellExecutionError, match="AssertionError"):
        execute(notebook, tmp_path)
