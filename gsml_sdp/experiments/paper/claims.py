"""The paper's claims, each judged from the figures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from gsml_sdp.datasets import PAPER_SETS
from gsml_sdp.experiments.paper.printed import PRINTED_METHODS
from gsml_sdp.experiments.paper.protocol import METHODS
from gsml_sdp.experiments.paper.summary import SIGNIFICANCE, Lead, Summary


@dataclass(frozen=True)
class Claim:
    """That on each of `sets`, the first of `methods` is better than the second in this `column`.

    It may have to be so `significantly`, or by the `least` amount that is given for a set.
    """

    text: str
    methods: Sequence[str]
    sets: Sequence[str] = PAPER_SETS
    column: str = "accuracy"
    significantly: bool = False
    least: Mapping[str, float] = field(default_factory=dict)

    def verdict(self, summary: Summary) -> dict[str, str]:
        sets = [data for data in self.sets if data in summary.sets]
        lacking = [METHODS[method] for method in self.methods if method not in summary.methods]
        if not sets:
            lacking.append(" or ".join(self.sets))
        if self.significantly and summary.splits < 2:
            lacking.append("2 splits")
        if lacking:
            verdict, evidence = "not tested", f"needs {', '.join(lacking)}"
        else:
            held, evidence = self._judge(summary, sets)
            verdict = "held" if held else "did not hold"
            if len(sets) < len(self.sets):
                verdict += f" (run on {len(sets)} of {len(self.sets)} sets)"
        return {"statement": self.text, "verdict": verdict, "evidence": evidence}

    def _judge(self, summary: Summary, sets: list[str]) -> tuple[bool, str]:
        findings = [self._on(data, summary) for data in sets]
        evidence = (figures if held else f"**{figures}**" for held, figures in findings)
        return all(held for held, _ in findings), ", ".join(evidence)

    def _on(self, data: str, summary: Summary) -> tuple[bool, str]:
        lead = summary.lead(data, self.methods[0], self.methods[1], self.column)
        gain = lead.difference if self.column == "accuracy" else -lead.difference
        better = gain > 0 and round(gain, 2) >= self.least.get(data, 0)
        if self.significantly:
            return better and lead.p is not None and lead.p < SIGNIFICANCE, f"{data} {lead}"
        return better, f"{data} {Lead(lead.difference)}"


class ClaimOfMeans(Claim):
    """That the first of `methods` has the best mean accuracy over the sets."""

    def _judge(self, summary: Summary, sets: list[str]) -> tuple[bool, str]:
        means = summary.means["accuracy"].unstack().loc[sets, list(self.methods)].mean()
        evidence = ", ".join(f"{METHODS[method]} {mean:.2f}" for method, mean in means.items())
        return means.iloc[0] > means.iloc[1:].max(), evidence


CLAIMS = (
    Claim("GSML is above Euclidean on every set", ("gsml", "euclidean")),
    Claim("SML is above Euclidean on every set", ("sml", "euclidean")),
    Claim("LMNN is above Euclidean on every set", ("lmnn", "euclidean")),
    ClaimOfMeans("GSML is best overall, by its mean over the sets", PRINTED_METHODS),
    Claim("GSML is above SML on every set", ("gsml", "sml")),
    Claim(
        "GSML's lead over SML is significant on breast, pima, ionosphere and balance",
        ("gsml", "sml"),
        sets=("breast", "pima", "ionosphere", "balance"),
        significantly=True,
    ),
    Claim(
        "That lead is roughly 5 points on ionosphere and 7 on balance (read as at least 4 and 6)",
        ("gsml", "sml"),
        sets=("ionosphere", "balance"),
        least={"ionosphere": 4, "balance": 6},
    ),
    ClaimOfMeans("LMNN is not as good as GSML, by its mean over the sets", ("gsml", "lmnn")),
    *(
        Claim(
            f"GSML uses significantly fewer dimensions than {METHODS[other]} on every set",
            ("gsml", other),
            column="dimensions",
            significantly=True,
        )
        for other in ("sml", "lmnn")
    ),
)
