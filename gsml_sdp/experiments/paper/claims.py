"""The paper's claims, each judged from the figures."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean

from gsml_sdp.datasets import PAPER_SETS
from gsml_sdp.experiments.paper.printed import PRINTED_METHODS
from gsml_sdp.experiments.paper.protocol import METHODS
from gsml_sdp.experiments.paper.summary import Lead, Summary

Finding = tuple[bool, str]  # Whether a statement holds, and the figures that say so.
Judge = Callable[[Summary, Sequence[str]], Finding]

_LIFTS = {"ionosphere": 5.0, "balance": 7.0}


@dataclass(frozen=True)
class Statement:
    """`judge` needs all of `methods`, and is given those of `sets` that were run."""

    text: str
    methods: Sequence[str]
    judge: Judge
    sets: Sequence[str] = PAPER_SETS
    least_splits: int = 1

    def verdict(self, summary: Summary) -> dict[str, str]:
        sets = [data for data in self.sets if data in summary.sets]
        lacking = [METHODS[method] for method in self.methods if method not in summary.methods]
        if not sets:
            lacking.append(" or ".join(self.sets))
        if summary.splits < self.least_splits:
            lacking.append(f"{self.least_splits} splits")
        if lacking:
            verdict, evidence = "not tested", f"needs {', '.join(lacking)}"
        else:
            held, evidence = self.judge(summary, sets)
            verdict = "held" if held else "did not hold"
            if len(sets) < len(self.sets):
                verdict += f" (run on {len(sets)} of {len(self.sets)} sets)"
        return {"statement": self.text, "verdict": verdict, "evidence": evidence}


def _on_every_set(find: Callable[[Summary, str], Finding]) -> Judge:
    def judge(summary: Summary, sets: Sequence[str]) -> Finding:
        findings = {data: find(summary, data) for data in sets}
        evidence = (
            f"{data} {figure}" if held else f"**{data} {figure}**"
            for data, (held, figure) in findings.items()
        )
        return all(held for held, _ in findings.values()), ", ".join(evidence)

    return judge


def _above(method: str, other: str) -> Statement:
    def find(summary: Summary, data: str) -> Finding:
        difference = float((summary.values(data, method) - summary.values(data, other)).mean())
        return difference > 0, f"{difference:+.2f}"

    text = f"{METHODS[method]} is above {METHODS[other]} on every set"
    return Statement(text, (method, other), _on_every_set(find))


def _best_overall(methods: Iterable[str], summary: Summary, sets: Sequence[str]) -> Finding:
    means = {method: fmean(summary.mean(data, method) for data in sets) for method in methods}
    evidence = ", ".join(f"{METHODS[method]} {mean:.2f}" for method, mean in means.items())
    return means.pop("gsml") > max(means.values()), evidence


def _significantly_above_sml(summary: Summary, data: str) -> Finding:
    lead = summary.lead(data, "sml")
    return lead.difference > 0 and lead.significant, describe(lead)


def _lifts_sml(summary: Summary, data: str) -> Finding:
    difference = summary.lead(data, "sml").difference
    return round(difference, 2) >= _LIFTS[data] - 1, f"{difference:+.2f}"


def _sparser_than(other: str) -> Statement:
    def find(summary: Summary, data: str) -> Finding:
        lead = summary.lead(data, other, "dimensions")
        return lead.difference < 0 and lead.significant, describe(lead)

    text = f"GSML uses significantly fewer dimensions than {METHODS[other]} on every set"
    return Statement(text, ("gsml", other), _on_every_set(find), least_splits=2)


def describe(lead: Lead) -> str:
    if lead.p is None:
        return f"{lead.difference:+.2f}"
    return f"{lead.difference:+.2f} ({'p < 0.001' if lead.p < 1e-3 else f'p = {lead.p:.3f}'})"


CLAIMS = (
    *(_above(method, "euclidean") for method in ("gsml", "sml", "lmnn")),
    Statement(
        "GSML is best overall, by its mean over the sets",
        PRINTED_METHODS,
        partial(_best_overall, PRINTED_METHODS),
    ),
    _above("gsml", "sml"),
    Statement(
        "GSML's lead over SML is significant on breast, pima, ionosphere and balance",
        ("gsml", "sml"),
        _on_every_set(_significantly_above_sml),
        sets=("breast", "pima", "ionosphere", "balance"),
        least_splits=2,
    ),
    Statement(
        "That lead is roughly 5 points on ionosphere and 7 on balance (read as at least 4 and 6)",
        ("gsml", "sml"),
        _on_every_set(_lifts_sml),
        sets=tuple(_LIFTS),
    ),
    Statement(
        "LMNN is not as good as GSML, by its mean over the sets",
        ("gsml", "lmnn"),
        partial(_best_overall, ("gsml", "lmnn")),
    ),
    _sparser_than("sml"),
    _sparser_than("lmnn"),
)
