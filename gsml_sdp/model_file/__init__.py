"""Fitted estimators as JSON files, which run no code when read. See docs/model-format.md."""

import os
from typing import Any

from gsml_sdp.estimators.base import MetricLearner
from gsml_sdp.io import FileError
from gsml_sdp.io.errors import naming
from gsml_sdp.io.writing import write_text
from gsml_sdp.model_file.contents import describe, rebuild
from gsml_sdp.model_file.envelope import seal, unseal

__all__ = ["load_model", "save_model"]


def save_model(
    estimator: MetricLearner, path: str | os.PathLike[str], *, keep_rows: bool | None = None
) -> None:
    """Write a fitted estimator atomically, with its coding, scaling, kernel and certificate.

    With `keep_rows=True` the file holds the training data, so that the loaded estimator can predict
    points. A stream's file holds the rows that it needs to go on, unless `keep_rows=False`.
    """
    if keep_rows is not None:
        keep_rows = bool(keep_rows)
    write_text(seal(describe(estimator, keep_rows)), path)


def load_model(path: str | os.PathLike[str]) -> Any:
    """The estimator that was saved. A damaged or newer file raises `FileError`, a `ValueError`."""
    with naming(path):
        contents = unseal(path)
        try:
            return rebuild(contents)
        except (
            KeyError,
            IndexError,
            TypeError,
            ValueError,
            AttributeError,
            OverflowError,
        ) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise FileError(f"the model is not valid: {cause}") from error
