"""Writing a report page: Markdown, with its pictures beside it."""

import io
from collections.abc import Iterable
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image

from gsml_sdp.io.writing import atomic_path, write_text

GSML_PAPER = 'Huang, Ying and Campbell, "GSML: A Unified Framework for Sparse Metric Learning"'
POSTER = 'Kunapuli and Shavlik, "Mirror Descent for Metric Learning"'


def write_page(path: Path, title: str, command: str, blocks: Iterable[str]) -> None:
    """Write the blocks that are not empty, under the title and the command that made them."""
    opening = [f"# {title}", f"Made by `{command}`."]
    write_text("\n\n".join([*opening, *filter(None, blocks)]) + "\n", path)


def picture(figure: Figure, path: Path, description: str) -> str:
    """Save a PNG, with a palette to keep it small, and return the Markdown that shows it."""
    drawn = io.BytesIO()
    figure.savefig(drawn, dpi=100, format="png")
    image = Image.open(drawn).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE)
    with atomic_path(path) as temporary:
        image.save(temporary, optimize=True)
    return f"![{description}]({path.name})"
