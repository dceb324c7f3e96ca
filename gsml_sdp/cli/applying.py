"""The commands that apply a saved model to a file: transform, predict and neighbours."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from gsml_sdp.cli import options
from gsml_sdp.cli.streams import check_target, note, print_json

if TYPE_CHECKING:
    from gsml_sdp.io import Features

_OTHER_FORMATS = (".xlsx", ".xls", ".ods", ".npz", ".npy", ".parquet", ".json", ".arff", ".tsv")


def _files(
    model: Annotated[Path, Argument(metavar="MODEL", help="A file that `gsml fit` wrote.")],
    data: Annotated[Path, Argument(metavar="FILE", help="A table with the model's columns.")],
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="The CSV file to write; default standard output."),
    ] = None,
    missing: Annotated[
        str | None, Option(help="A missing number gets the training median, or its row a blank.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """What the three commands read and write."""


@options.including(_files, options.layout)
def transform(**given: Any) -> None:
    """Write each row's coordinates under a saved model, then the columns that it did not use."""
    from gsml_sdp.checks import dense

    estimator, features = _load(**given, needs_rows=False)
    points = dense(estimator.metric_.transform(features.X[features.complete]), "a CSV file")
    answers = dict(zip(estimator.get_feature_names_out(), points.T, strict=True))
    _write(given, estimator, features, answers)


@options.including(_files, options.layout)
def predict(
    count: Annotated[
        int | None,
        Option("--count", "-k", min=1, help="Neighbours that vote: 3, or 10 for a mean."),
    ] = None,
    **given: Any,
) -> None:
    """Write each row's prediction from its nearest training rows, then its unused columns."""
    estimator, features = _load(**given)
    metric, points = estimator.metric_, features.X[features.complete]
    if metric.rows.continuous:
        answers = {"prediction": metric.predict(points, count)}
    else:
        shares = metric.vote(points, count)
        winners = metric.rows.classes[shares.argmax(axis=1)]
        answers = {"prediction": winners, "vote": shares.max(axis=1).round(4)}
    _write(given, estimator, features, answers)


@options.including(_files, options.layout)
def neighbours(
    count: Annotated[int, Option("--count", "-k", min=1, help="Neighbours of each row.")] = 5,
    **given: Any,
) -> None:
    """List each row's nearest training rows, one a line, with their labels and IDs."""
    import numpy as np

    from gsml_sdp.io.limits import check_shape

    estimator, features = _load(**given)
    rows = estimator.metric_.rows
    if count > rows.points.shape[0]:
        note(f"The model holds only {(count := rows.points.shape[0])} rows.")
    known = {"row": rows.numbers, "label": rows.labels}
    known |= {f"{name}_id" if name in known else name: ids for name, ids in rows.ids.items()}
    check_shape(len(features.complete) * count, 3 + len(known) + features.extra.shape[1])
    distances, places = estimator.metric_.kneighbors(features.X[features.complete], count)
    answers = {"rank": np.arange(places.size) % count + 1, "distance": distances.ravel()}
    answers |= {
        f"neighbour_{name}": c[places.ravel()] for name, c in known.items() if c is not None
    }
    _write(given, estimator, features, answers)


def _load(
    model: Path,
    data: Path,
    output: Path | None,
    missing: str | None,
    as_json: bool,
    needs_rows: bool = True,
    **layout: Any,
) -> tuple[Any, "Features"]:
    """Check the command's arguments, load its model and read its file."""
    from gsml_sdp import io, load_model
    from gsml_sdp.estimators.frames import column_names

    if output is None and as_json:
        raise ValueError("--json takes standard output, so name a file for the table with -o")
    if output and output.suffix.lower() in _OTHER_FORMATS:
        raise ValueError(f"the output is CSV, which {output} would misname; end it in .csv")
    check_target(output, model, data)
    estimator = load_model(model)
    if needs_rows:
        estimator.metric_.held_rows()
    coding = estimator.metric_.coding
    # Without the training medians, a filled row's answer would depend on the rest of its file.
    layout["missing"] = missing or ("median" if coding else "blank")
    features = io.read_features(data, coding or column_names(estimator), sparse=True, **layout)
    note(*features.notes)
    if not features.complete.any():
        raise ValueError(f"{data}: every row has a missing cell; try --missing median")
    return estimator, features


def _write(given: dict[str, Any], estimator: Any, features: "Features", cells: Any) -> None:
    """Write every row's answers, then its unused columns. Each complete row has equally many."""
    import numpy as np
    import pandas as pd

    from gsml_sdp.io.writing import spreadsheet_safe, write_csv

    extra, complete, answers = features.extra, features.complete, pd.DataFrame(cells)
    answers.index = np.flatnonzero(complete).repeat(len(answers) // complete.sum())
    # As objects, so that a blank row does not turn whole numbers into floats.
    answers = answers.astype(dict.fromkeys(answers.select_dtypes(exclude=float), object))
    answers = pd.DataFrame(index=extra.index).join(answers).sort_index(kind="stable")
    if "rank" in answers:
        answers.insert(0, "row", answers.index + 1)
    while set(answers.columns) & set(extra.columns):
        answers = answers.add_prefix("new_")
    table = answers.join(extra)
    if given["output"] is None:
        spreadsheet_safe(table).to_csv(sys.stdout, index=False, lineterminator="\n")
        return
    write_csv(table, given["output"])
    note(f"Wrote {given['output']}.")
    if given["as_json"]:
        print_json(
            {name: given[name] for name in ("model", "data", "output")}
            | {"columns": list(answers.columns), "n_samples": len(complete)}
            | {"n_blank": (~complete).sum(), "n_features": features.X.shape[1]}
            | {"rank": estimator.rank_, "notes": features.notes}
        )
