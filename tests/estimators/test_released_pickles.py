"""What users pickled with release 0.1.0 still opens. fixtures/make_pickles.py made the cases."""

import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gsml_sdp import Triplets, load_model, save_model, solve
from gsml_sdp.validation.proof.prove import Proof

CASES = pickle.loads((Path(__file__).parents[1] / "fixtures/pickles-0.1.0.pickle").read_bytes())
X, y = CASES["X"], CASES["y"]

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def distances(metric):
    return np.array([metric(CASES["origin"], point) for point in X])


@pytest.mark.parametrize("name", CASES["metrics"])
def test_a_metric_function_gives_the_same_distances(name):
    case = CASES["metrics"][name]
    assert_allclose(distances(pickle.loads(case["pickle"])), case["distances"], rtol=1e-9)


@pytest.mark.parametrize("name", CASES["streams"])
def test_a_stream_resumes_as_it_would_have(name):
    case = CASES["streams"][name]
    stream = pickle.loads(case["pickle"])
    assert_allclose(distances(stream.get_metric()), case["distances"], rtol=1e-9)
    stream.partial_fit(X, y)
    assert stream.n_pairs_seen_ == case["n_pairs"]
    assert stream.cumulative_loss_ == pytest.approx(case["loss"], rel=1e-6)
    assert_allclose(distances(stream.get_metric()), case["resumed"], rtol=1e-6)


@pytest.mark.parametrize("name", CASES["estimators"])
def test_a_fitted_estimator_keeps_its_answers_and_its_problem(name, tmp_path):
    case = CASES["estimators"][name]
    fitted = pickle.loads(case["pickle"])
    assert_array_equal(fitted.predict(X), case["predicted"])
    assert_allclose(fitted.result_.W, case["W"], atol=1e-9)
    assert fitted.result_.gap == pytest.approx(case["gap"])
    again = solve(fitted.model_, fitted.data_, warm_start=fitted.result_, tol=1e-4)
    assert again.objective == pytest.approx(fitted.result_.objective, rel=2e-3)
    save_model(fitted, tmp_path / "model", keep_rows=True)
    for estimator in (fitted, load_model(tmp_path / "model")):
        assert_allclose(distances(estimator.get_metric()), case["distances"], rtol=1e-9)


def test_a_proof_is_found_where_its_pickle_names_it():
    assert pickle.loads(b"cgsml_sdp.proof.prove\nProof\n.") is Proof


def test_a_pickle_opens_with_nothing_imported_first():
    program = "import pickle, sys; print(len(pickle.load(sys.stdin.buffer).path_))"
    stored = CASES["estimators"]["GSMLCV"]["pickle"]
    run = subprocess.run([sys.executable, "-c", program], input=stored, capture_output=True)
    assert run.stdout.strip() == b"2", run.stderr


def test_estimators_that_hold_a_solvers_state_open_too():
    stored = Path(__file__).parents[1] / "fixtures/pickles-9932d52.pickle"
    points, classes, cases = pickle.loads(stored.read_bytes())
    for pickled, embedded in cases:
        fitted = pickle.loads(pickled)
        assert_allclose(fitted.transform(points), embedded)
    assert fitted.partial_fit(points, classes).n_pairs_seen_ == 4 * len(points)


def test_a_composed_model_has_the_optimum_that_it_had():
    path = Path(__file__).parents[1] / "fixtures/models-9932d52.pickle"
    points, indices, solved = pickle.loads(path.read_bytes())
    for name, (model, optimum) in solved.items():
        solver = "ray_generation" if name == "SML" else "auto"
        result = solve(model, Triplets(points, indices), solver)
        assert result.objective == pytest.approx(optimum, rel=1e-5), name
