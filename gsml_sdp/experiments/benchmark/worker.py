"""A process that runs jobs, a line of JSON each, under any Python and any version of the toolkit.

It runs this file as a script.
"""

import json
import os
import subprocess
import sys
import warnings
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from typing import Any


class Worker(ExitStack):
    """It starts when it is first asked, and again after it has been closed."""

    def __init__(self, python: str = sys.executable, **environment: str) -> None:
        super().__init__()
        self._command, self._environment = [python, __file__], os.environ | environment
        self._process: Any = None

    def ask(self, module: str, job: str, arguments: dict[str, Any]) -> dict[str, Any]:
        """The figures of a function in one of this package's modules, or why it was "skipped"."""
        if self._process is None or self._process.poll() is not None:
            pipes: Any = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            self._process = subprocess.Popen(self._command, env=self._environment, **pipes)
            self.callback(self.enter_context(self._process).kill)
        _send([module, job, arguments], self._process.stdin)
        if answer := self._process.stdout.readline():
            return json.loads(answer)
        self.close()
        return {"skipped": "its process ended, perhaps for want of memory"}


def _send(message: Any, stream: Any) -> None:
    print(json.dumps(message, default=lambda array: array.tolist()), file=stream, flush=True)


def _serve() -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # what a solver prints is no answer
    warnings.simplefilter("ignore")  # every gap is reported
    sys.path.append(str(Path(__file__).parents[1]))  # these jobs, and not that version's own
    for module, name, arguments in map(json.loads, sys.stdin):
        try:
            job = getattr(import_module(f"benchmark.{module}"), name)
            from threadpoolctl import threadpool_limits  # here, so that its lack is reported

            with threadpool_limits(1):
                _send(job(**arguments), answers)
        except Exception as error:  # such as a refusal, which must not cost the other rows
            _send({"skipped": str(error).split(". ")[0] or repr(error)}, answers)


if __name__ == "__main__":
    _serve()
