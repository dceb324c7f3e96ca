"""A command's files, held back until it ends, so that Ctrl-C replaces none of them."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gsml_sdp.cli.streams import note
from gsml_sdp.io.writing import atomic_path
from gsml_solvers.core.interrupts import uninterrupted


@contextmanager
def drafts(*targets: Path | None) -> Iterator[dict[Path, Path]]:
    """Yield, for each file or folder, the place where its new contents are to wait.

    After an error, unlike Ctrl-C, what was finished is still written.
    """
    with tempfile.TemporaryDirectory() as folder:
        places = {path: Path(folder, f"{n}{path.suffix}") for n, path in enumerate(targets) if path}
        try:
            yield places
        except KeyboardInterrupt:
            places.clear()
            raise
        finally:
            with uninterrupted():  # all or none
                for target, draft in places.items():
                    _publish(draft, target)


def _publish(draft: Path, target: Path) -> None:
    if draft.is_dir():
        target.mkdir(exist_ok=True)
        for part in sorted(draft.iterdir()):
            _publish(part, target / part.name)
    elif draft.exists():
        with atomic_path(target) as temporary:
            temporary.write_bytes(draft.read_bytes())
        note(f"Wrote {target}.")
