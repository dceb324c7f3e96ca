"""What `gsml fit` has to say about a fit."""

from typing import Any

import pandas as pd

from gsml_sdp.estimators import AutoMetric
from gsml_sdp.estimators.columns import moments
from gsml_sdp.io import Table
from gsml_sdp.io.errors import counted, quoted

_MOST_SHOWN = 10


def summary(estimator: Any, table: Table) -> dict[str, Any]:
    result, selection = estimator.result_, {}
    if isinstance(estimator, AutoMetric):
        names = ("choice", "measure", "candidates")
        selection = {n: getattr(estimator, f"{n}_") for n in names} | {"report": estimator.report()}
    has_classes = table.y is not None and estimator.target != "continuous"
    return {
        "model": type(estimator).__name__,
        "n_samples": table.X.shape[0],
        "n_features": table.X.shape[1],
        "label": table.label,
        "n_classes": len(estimator.classes_) if has_classes else None,
        "scale": estimator.scale_,
        "kernel": estimator.kernel,
        "gamma": estimator.gamma_,
        "rank": estimator.rank_,
        "solved_rank": result.rank,
        **{name: getattr(result, name) for name in ("objective", "lower_bound", "gap", "solver")},
        "status": str(result.status),
        "converged": result.converged,
        "feature_shares": _shares(estimator, table),
        **selection,
    }


def _shares(estimator: Any, table: Table) -> dict[str, float] | None:
    """The diagonal of W on z-scored features, over its trace; largest first."""
    if estimator.kernel is not None or not estimator.rank_:
        return None
    weights = ((estimator.components_ * moments(table.X)[1]) ** 2).sum(axis=0)
    shares = pd.Series(weights / weights.sum(), list(table.feature_names))
    return shares.sort_values(ascending=False, kind="stable").to_dict()


def as_text(summary: dict[str, Any]) -> str:
    about = f"{counted(summary['n_samples'], 'row')}, {counted(summary['n_features'], 'feature')}"
    if summary["label"] is not None:
        kind = "a target" if summary["n_classes"] is None else f"{summary['n_classes']} classes"
        about += f", {kind} in {quoted(summary['label'])}"
    cut = f", cut from {summary['solved_rank']}; the gap is that of the uncut metric"
    solver = "" if summary["solver"] == "auto" else f", by {summary['solver']}"
    lines = [
        f"\n{summary['model']} on {summary['data']}: {about}\n",
        *([summary["report"] + "\n"] if "report" in summary else []),
        f"rank   {summary['rank']}{cut if summary['solved_rank'] > summary['rank'] else ''}",
        f"gamma  {summary['gamma']:.4g}",
        f"gap    {summary['gap']:.1e} ({summary['status']}{solver})",
    ]
    scores = summary["held_out"] or {"measure": "", "losses": {}}
    form = ".3f" if "R^2" in scores["measure"] else ".1%"
    clear = [(c, x) for c, x in scores["losses"].items() if x > 2 * scores["loss_errors"][c] + 5e-4]
    if clear:
        lines.append("\nThe columns that matter, by what the held-out score loses without each:")
        lines += [f"  {loss:6{form}}  {quoted(name)}" for name, loss in clear[:_MOST_SHOWN]]
    elif (shares := summary["feature_shares"]) and summary.get("choice") != "plain":
        shown = list(shares.items())[:_MOST_SHOWN]
        lines.append("\nThe features that the metric uses most, by their share of it:")
        lines += [f"  {share:6.1%}  {quoted(name)}" for name, share in shown if share >= 5e-4]
    if summary["held_out"]:
        names = {"learned": "learned", "euclidean": "Euclidean", "majority": "majority class"}
        parts = (f"{scores[key]:{form}} {names[key]}" for key in names if scores[key] is not None)
        folds = counted(scores["folds"], "fold")
        lines.append(f"\nHeld-out {scores['measure']}, on {folds}: {', '.join(parts)}")
    return "\n".join(lines)
