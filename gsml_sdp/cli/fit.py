"""`gsml fit`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from gsml_sdp.cli import options
from gsml_sdp.cli.drafts import drafts
from gsml_sdp.cli.streams import check_target, note, print_json, read_data

_PATIENCE = 3.0  # seconds, after which a fit names its stages
_TUPLES = "Learning from comparisons in place of classes"
_SCORE = "The held-out score, by which --model auto also chooses"


@options.including(options.columns, options.layout)
def fit(
    context: typer.Context,
    data: Annotated[str, Argument(metavar="FILE", help="A table, or a named set such as wine.")],
    output: Annotated[
        Path | None, Option("--output", "-o", help="Save the model in this file.")
    ] = None,
    keep_rows: Annotated[
        bool,
        Option("--keep-rows", help="Save the training data too, for predict and neighbours."),
    ] = False,
    model: Annotated[
        str | None,
        Option(
            help=f"One of {', '.join(options.ESTIMATORS)}. "
            "Default: auto; itml for --pairs; gsml with --gamma or a large sparse file."
        ),
    ] = None,
    target: Annotated[
        str | None,
        Option(help="What the label holds: classes or continuous; by default worked out."),
    ] = None,
    gamma: Annotated[
        float | None, Option(help="Weight of the regulariser; by default from the data.")
    ] = None,
    n_components: Annotated[
        int | None, Option(min=1, help="Directions to keep; by default the learned rank.")
    ] = None,
    kernel: Annotated[str | None, Option(help="For a nonlinear metric: rbf, poly, ...")] = None,
    scale: Annotated[
        str, Option(help="Scaling of the features: auto, zscore, minmax or none.")
    ] = "auto",
    center: Annotated[
        bool, Option("--center", help="Centre the output even if no column needs it.")
    ] = False,
    tol: Annotated[float | None, Option(help="The certified gap at which to stop.")] = None,
    time_limit: Annotated[float | None, Option(help="Seconds for each fit.")] = None,
    evaluate: Annotated[
        bool, Option(help="Fit again on parts of the rows, to score on the others.")
    ] = True,
    seed: options.Seed = 0,
    plot: Annotated[
        Path | None, Option(help="A folder for the pictures, or one .png, .pdf or .svg for all.")
    ] = None,
    as_json: options.Json = False,
    scoring: Annotated[
        str | None,
        Option(help="accuracy, balanced_accuracy or retrieval.", rich_help_panel=_SCORE),
    ] = None,
    new_classes: Annotated[
        bool,
        Option("--new-classes", help="Hold out whole classes.", rich_help_panel=_SCORE),
    ] = False,
    group: Annotated[
        str | None,
        Option(
            help="A column, such as a person's ID, whose rows stay in one fold.",
            rich_help_panel=_SCORE,
        ),
    ] = None,
    time_budget: Annotated[
        float | None, Option(help="For --model auto: seconds for each choice.")
    ] = None,
    triplets: Annotated[
        Path | None,
        Option(help="File of rows: anchor, similar, dissimilar.", rich_help_panel=_TUPLES),
    ] = None,
    pairs: Annotated[
        Path | None,
        Option(help="File of two rows and a label, 1 if similar.", rich_help_panel=_TUPLES),
    ] = None,
    first_row: Annotated[
        int | None,
        Option(min=0, max=1, help="Whether rows count from 0 or 1.", rich_help_panel=_TUPLES),
    ] = None,
    by: Annotated[
        str | None,
        Option(help="The column of IDs or names that gives the rows.", rich_help_panel=_TUPLES),
    ] = None,
    **reading: Any,
) -> None:
    """Learn a distance from a table, say how good it is, and save it."""
    from gsml_sdp import save_model
    from gsml_sdp.cli import evaluation, fit_report, fitting
    from gsml_sdp.estimators.held_out import HeldOut
    from gsml_sdp.stages import announced

    for path in (output, plot):
        check_target(path, data, triplets, pairs, reading["labels"])
    tuples = triplets or pairs
    mistakes = {
        "give --triplets or --pairs, not both": triplets and pairs,
        "--first-row and --by need --triplets or --pairs": (first_row is not None or by)
        and not tuples,
        "--group applies to classes, not to --triplets or --pairs": group and tuples,
        "--keep-rows keeps them in the model's file; name one with -o": keep_rows and not output,
        "a kernel model's file holds training rows; give --keep-rows": kernel
        and output
        and not keep_rows,
        "the pictures would replace the model; give two names": output
        and plot
        and output.resolve() == plot.resolve(),
    }
    for message in filter(mistakes.get, mistakes):
        raise ValueError(message)

    continuous = None if target in (None, "auto") else target == "continuous"
    table = read_data(
        data, labelled=not tuples, continuous=continuous, sparse=not plot, group=group, **reading
    )
    table = fitting.with_coding(table)
    estimator = fitting.make_estimator(context.params, table)
    given, more_notes = fitting.supervision(table, context.params)
    note(*more_notes)
    held = HeldOut(given, scoring=scoring, new_classes=new_classes, random_state=seed)
    estimator.target = "continuous" if getattr(given, "continuous", False) else "classes"
    if estimator.target not in estimator._targets:
        raise ValueError("a continuous target needs --model auto or gsml; or give --target classes")
    with announced(after=_PATIENCE):
        evaluation.fit_on(estimator, given)
    estimator.feature_names_in_ = table.feature_names

    with drafts(output, plot) as draft_of:
        if output is not None:
            saved = fitting.for_the_file(estimator, table, given)
            save_model(saved, draft_of[output], keep_rows=keep_rows)
            if keep_rows:
                note(f"{output} holds the training data; share it as you would {data}.")
        summary: dict[str, Any] = {"data": data, "output": output, "held_out": None}
        summary |= fit_report.summary(estimator, table) | {"notes": [*table.notes, *more_notes]}
        if evaluate:
            with announced(after=_PATIENCE, of="held-out score"):
                shares = summary["feature_shares"]
                summary["held_out"] = evaluation.held_out_scores(estimator, held, table, shares)
        if as_json:
            print_json(summary)
        else:
            print(fit_report.as_text(summary))
        if plot is not None:
            from gsml_sdp.plots.overview import check_overview_target, save_overview

            check_overview_target(plot)
            save_overview(estimator, table.X, table.y, draft_of[plot])
