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


def save_model(estimator: MetricLearner, path: str | os.PathLike[str]) -> None:
    """Write a fitted estimator atomically, with its scaling, kernel, threshold and certificate."""
    write_text(seal(describe(estimator)), path)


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
