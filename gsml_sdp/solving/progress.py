"""A progress bar, on standard error, that follows the gap down to the tolerance."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from gsml_solvers.core.history import Record
from gsml_solvers.core.method import Budget

Reporter = Callable[[Record], None]


@contextmanager
def reporter(progress: bool | Reporter, name: str, budget: Budget) -> Iterator[Reporter | None]:
    console = Console(stderr=True) if progress is True else None
    if console is None or not (console.is_terminal or console.is_jupyter):
        yield progress if callable(progress) else None
        return
    columns = TextColumn(name), BarColumn(), TextColumn("{task.description}"), TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True) as bar:
        task = bar.add_task("", total=1.0)

        def report(record: Record) -> None:
            closed = math.log(min(1.0, max(record.gap, 1e-16))) / math.log(min(budget.tol, 0.5))
            done = max(closed, record.iteration / budget.max_iter)
            bar.update(task, completed=done, description=f"gap {record.gap:.1e}")

        yield report
