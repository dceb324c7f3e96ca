"""`gsml transform`."""

import os
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from gsml_sdp.cli import options
from gsml_sdp.cli.streams import check_target, note, print_json

_OTHER_FORMATS = (".xlsx", ".xls", ".ods", ".npz", ".npy", ".parquet", ".json", ".arff", ".tsv")


def transform(
    model: Annotated[Path, Argument(metavar="MODEL", help="A file that `gsml fit` wrote.")],
    data: Annotated[Path, Argument(metavar="FILE", help="A table with the model's columns.")],
    output: Annotated[Path, Option("--output", "-o", help="The CSV file to write.")],
    missing: Annotated[
        str, Option(help="Rows with missing cells: leave blank, or fill with the median.")
    ] = "blank",
    as_json: options.Json = False,
    header: options.Header = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    transpose: options.Transpose = False,
) -> None:
    """Write each row's coordinates under a saved model, then the columns that it did not use."""
    import numpy as np
    import pandas as pd

    from gsml_sdp import checks
    from gsml_sdp.io import read_features
    from gsml_sdp.io.errors import counted
    from gsml_sdp.io.writing import write_csv
    from gsml_sdp.model_file import load_model

    if output.suffix.lower() in _OTHER_FORMATS:
        raise ValueError(f"the output is CSV, which {output} would misname; end it in .csv")
    check_target(output)
    check_not_input(output, model, data)
    estimator = load_model(model)
    named = hasattr(estimator, "feature_names_in_")
    numbered = [f"x{number + 1}" for number in range(estimator.n_features_in_)]
    names = list(estimator.feature_names_in_) if named else numbered
    reading: dict[str, Any] = {"missing": missing, "header": header, "decimal": decimal}
    features = read_features(
        data, names, encoding=encoding, sheet=sheet, transpose=transpose, sparse=True, **reading
    )
    note(*features.notes)
    if not features.complete.any():
        raise ValueError(f"{data}: every row has a missing cell; try --missing median")

    columns = list(estimator.get_feature_names_out())
    coordinates = np.full((features.X.shape[0], len(columns)), np.nan)
    rows = features.X[features.complete]
    coordinates[features.complete] = estimator._embed(checks.finite_points(rows))
    while set(columns) & set(features.extra.columns):
        columns = [f"new_{name}" for name in columns]
    write_csv(
        pd.concat([pd.DataFrame(coordinates, columns=columns), features.extra], axis=1), output
    )
    if as_json:
        print_json(
            {"model": model, "data": data, "output": output, "columns": columns}
            | {"n_samples": len(coordinates), "n_blank": len(coordinates) - rows.shape[0]}
            | {"n_features": len(names), "rank": estimator.rank_, "notes": features.notes}
        )
    else:
        size = f"{counted(len(coordinates), 'row')} of {counted(len(columns), 'coordinate')}"
        note(f"Wrote {output}: {size}.")


def check_not_input(target: Path | None, *inputs: str | Path | None) -> None:
    if target is None or not target.is_file():
        return
    for source in inputs:
        if source is not None and os.path.isfile(source) and target.samefile(source):
            raise ValueError(f"writing {target} would destroy an input; choose another name")
