import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_rel

from gsml_sdp.experiments.paper.claims import CLAIMS
from gsml_sdp.experiments.paper.printed import PRINTED
from gsml_sdp.experiments.paper.report import accuracy_rows, shortfall
from gsml_sdp.experiments.paper.summary import Summary


@pytest.fixture
def cells():
    """Ten splits that scatter a little around the paper's own table."""
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {"data": data, "method": method, "split": split, "features": 10, "gamma": 1.0}
        | {"accuracy": mean + 0.1 * noise * (-1) ** split}
        | {"dimensions": 2 if method == "gsml" else 8, "gap": 1e-7, "solves": 22, "short": 0}
        for (data, method), mean in PRINTED["accuracy"].items()
        for split, noise in enumerate(random.normal(size=5).repeat(2))
    )


def verdicts(cells):
    return [statement.verdict(Summary(cells))["verdict"] for statement in CLAIMS]


def test_everything_holds_of_the_papers_own_table(cells):
    assert set(verdicts(cells)) == {"held"}
    here, paper = accuracy_rows(Summary(cells))[-2:]
    assert here["GSML"] == paper["GSML"] == "84.76"


def test_everything_fails_of_the_opposite_table(cells):
    cells["accuracy"], cells["dimensions"] = 100 - cells["accuracy"], 10 - cells["dimensions"]
    assert set(verdicts(cells)) == {"did not hold"}


def test_one_set_can_refute_a_claim_and_is_named(cells):
    cells.loc[(cells["data"] == "iris") & (cells["method"] == "gsml"), "accuracy"] = 90.0
    verdict = CLAIMS[0].verdict(Summary(cells))
    assert verdict["verdict"] == "did not hold"
    assert "**iris -3.87**" in verdict["evidence"]


def test_a_partial_run_claims_no_more_than_it_shows(cells):
    assert set(verdicts(cells.query("method == 'xing-root'"))) == {"not tested"}
    on_wine = set(verdicts(cells.query("data == 'wine'")))
    assert on_wine == {"held (run on 1 of 6 sets)", "not tested"}
    assert verdicts(cells.query("split == 0")).count("not tested") == 3


def test_the_t_test_is_paired(cells):
    ours, theirs = (cells.query(f"data == 'pima' and method == '{m}'") for m in ("gsml", "lmnn"))
    lead = Summary(cells.sample(frac=1, random_state=0)).lead("pima", "gsml", "lmnn")
    assert lead.difference == pytest.approx(64.25 - 64.38)
    assert lead.p == pytest.approx(ttest_rel(ours["accuracy"], theirs["accuracy"]).pvalue)
    assert Summary(cells).lead("pima", "gsml", "gsml").p == 1


def test_short_solves_are_reported(cells):
    cells.loc[:1, "short"] = 2
    assert "4 of 6,600 solves stopped short" in shortfall(Summary(cells))
    assert "4 of GSML on wine" in shortfall(Summary(cells))
