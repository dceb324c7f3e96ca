"""A command's files, held back until it ends, so that Ctrl-C replaces none of them."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from gsml_sdp.cli.streams import note
from gsml_sdp.io.writing import atomic_path
from gsml_solvers.core.interrupts import uninterrupted


@contextmanager
def drafts() -> Iterator[Callable[[Path], Path]]:
    """Yield a function from a file or folder to the place where its new contents are to wait.

    After an error, unlike Ctrl-C, what was finished is still written.
    """
    targets: dict[Path, Path] = {}
    with tempfile.TemporaryDirectory() as folder:

        def draft_of(target: Path) -> Path:
            draft = Path(folder, f"{len(targets)}{target.suffix}")
            targets[draft] = target
            return draft

        try:
            yield draft_of
        except Exception:
            _publish(targets)
            raise
        _publish(targets)


def _publish(targets: dict[Path, Path]) -> None:
    with uninterrupted():  # all or none
        for draft, target in targets.items():
            if files := _copied(draft, target):
                note(f"Wrote {', '.join(map(str, files))}.")


def _copied(draft: Path, target: Path) -> list[Path]:
    if draft.is_dir():
        target.mkdir(exist_ok=True)
        parts = sorted(draft.iterdir())
        return [file for part in parts for file in _copied(part, target / part.name)]
    if not draft.exists():
        return []
    with atomic_path(target) as temporary, draft.open("rb") as old, temporary.open("wb") as new:
        shutil.copyfileobj(old, new)
    return [target]
