"""Solver functions written outside the package."""

import time
from functools import partial
from itertools import count

import cvxpy as cp
import numpy as np
import pytest

from gsml_sdp import Triplets, compare, solve
from gsml_sdp.models import GSMLModel, LMNNModel, MetricModel, PairMarginModel, RCAModel
from gsml_sdp.parts import Frobenius, GroupSparse, Loss
from gsml_sdp.plots import plot_convergence
from gsml_sdp.plots.figures import new_axes
from problems import assert_certified, cvxpy_optimum, quiet_solve, triplets

DATA = triplets(n=60)


def descent(problem, step=1e-3):
    W = problem.floor
    while True:
        slopes = problem.loss.multipliers(problem.margins(W))
        moved = W - problem.floor + step * problem.scatter(slopes)
        W = problem.project(problem.floor + problem.penalty.prox(moved, step * problem.gamma))
        yield W, slopes


@pytest.mark.parametrize(
    ("model", "data"),
    [
        (MetricModel(5.0, "logistic", Frobenius()), DATA),
        (MetricModel(5.0, "logistic", GroupSparse(), "diagonal", 0.1 * np.eye(4)), DATA),
        (
            MetricModel(5.0, "logistic"),
            Triplets(DATA.X, DATA.indices, weights=np.arange(60) / 30, margins=2),
        ),
        (PairMarginModel(5.0, "logistic"), DATA),
    ],
)
def test_a_function_is_certified_like_any_solver(model, data):
    result = quiet_solve(model, data, partial(descent, step=4e-3), tol=1e-2)
    assert (result.solver, result.status) == ("descent", "converged")
    assert_certified(result, model, data, cvxpy_optimum(model, data))


def test_it_takes_its_place_in_a_comparison_and_its_plot():
    solvers = [descent, partial(descent, step=1e-6), "clarabel"]
    comparison = compare(LMNNModel(10.0), DATA, solvers, max_iter=40)
    assert [r.solver for r in comparison] == ["descent", "descent(step=1e-06)", "clarabel"]
    assert (comparison[0].iterations, comparison[0].status) == (40, "max_iter")
    assert comparison.agree
    assert comparison.reached == ["clarabel"]
    assert len(plot_convergence(comparison, ax=new_axes()).lines) == 4


def test_it_is_credited_with_its_own_point_and_nothing_better():
    model = GSMLModel(10.0)
    best = solve(model, DATA)

    def too_large(problem):
        assert problem.objective(best.W) == pytest.approx(best.objective)
        yield 1.5 * best.W

    worse_than_zero = quiet_solve(model, DATA, yielding(100 * np.eye(4)))
    assert worse_than_zero.objective > len(DATA)
    result = quiet_solve(model, DATA, too_large)
    assert pytest.approx(1.5 * best.W) == result.W
    assert result.objective > 1.01 * best.objective


@pytest.mark.parametrize("pairs", [False, True])
@pytest.mark.parametrize("rows", [[5, 0, 5, -1], 7, slice(3, 9)])
def test_a_mini_batch_is_those_rows_of_the_whole(pairs, rows):
    random = np.random.default_rng(0)
    data = Triplets(DATA.X, DATA.indices, weights=random.random(60), margins=random.random(60))
    W = np.cov(random.normal(size=(4, 9))) + 0.1 * np.eye(4)

    def probe(problem):
        whole, part = problem.margins(W, 2.0), problem.margins(W, 2.0, rows=rows)
        assert part == pytest.approx(np.atleast_1d(whole[rows]))
        slopes, spread = problem.loss.subset(rows).multipliers(part), np.zeros(problem.count)
        assert slopes == pytest.approx(np.atleast_1d(problem.loss.multipliers(whole)[rows]))
        np.add.at(spread, rows if rows != 7 else [7], slopes)
        assert problem.scatter(slopes, rows=rows) == pytest.approx(problem.scatter(spread))
        yield W

    model = MetricModel(1.0, "logistic", floor=0.1)
    assert quiet_solve(model, data.to_pairs() if pairs else data, probe).iterations == 1


def stochastic(problem, steps=10**6):
    random, W = np.random.default_rng(0), problem.floor
    for _ in range(steps):
        rows = random.integers(problem.count, size=2)
        gradient = problem.scatter(problem.loss.multipliers(problem.margins(W, rows=rows)), rows)
        yield (W := problem.project(W + 1e-3 * gradient))


@pytest.mark.parametrize(
    ("solver", "limit"), [(stochastic, 307), (partial(stochastic, steps=307), 999)]
)
def test_mini_batches_are_certified_about_once_a_pass_and_at_the_end(solver, limit):
    result = quiet_solve(GSMLModel(), DATA, solver, max_iter=limit)
    assert (result.iterations, result.passes) == (307, pytest.approx(307 * 2 / 60))
    assert 10 < len(result.history) < 35
    ax = plot_convergence([result, solve(GSMLModel(), DATA, "clarabel")], x="passes", ax=new_axes())
    assert ax.lines[0].get_xdata()[-1] == result.passes
    assert ax.get_legend().texts[1].get_text() == "clarabel (passes not counted)"


def test_each_solver_has_its_own_limit():
    limits = {"descent": 7, "stochastic": 90}
    comparison = compare(GSMLModel(), DATA, [descent, stochastic, "auto"], max_iter=limits)
    assert [result.iterations for result in comparison][:2] == [7, 90]
    assert comparison[2].converged
    with pytest.raises(ValueError, match="max_iter names 'stochastic', which is not"):
        compare(GSMLModel(), DATA, [descent], max_iter=limits)


def test_its_clock_leaves_out_the_certificates(monkeypatch):
    """On a clock that only the solver and the certificate's calls of the loss advance."""
    now = [0.0]
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])

    class Slow(Loss):
        def expression(self, m):
            return cp.square(1 - m)

        def value(self, m):
            now[0] += 1000
            return (1 - m) ** 2

        def prox(self, v, step):
            return (v + 2 * step) / (1 + 2 * step)

    def sleeper(problem):
        while True:
            now[0] += 1
            yield np.eye(4)

    result = quiet_solve(MetricModel(1.0, Slow()), DATA, sleeper, max_iter=3)
    assert [record.seconds for record in result.history] == [0, 1, 2, 3]
    assert (result.seconds, result.certificate_seconds) == (3, now[0] - 3)


def test_a_warm_start_counts_only_if_the_solver_uses_it():
    model = MetricModel(10.0, floor=0.1)
    best, cold = solve(model, DATA), quiet_solve(model, DATA, yielding(np.eye(4)))
    blind = quiet_solve(model, DATA, yielding(np.eye(4)), warm_start=best)
    assert (blind.objective, blind.lower_bound) == (cold.objective, cold.lower_bound)
    seeing = quiet_solve(model, DATA, lambda problem: problem.start, warm_start=best)
    assert seeing.objective == pytest.approx(best.objective)


def test_the_slopes_of_a_falling_loss_may_stand_for_its_multipliers():
    best = solve(GSMLModel(), DATA, tol=1e-8)
    assert solve(GSMLModel(), DATA, yielding((best.W, -best.multipliers))).converged


def test_a_terminal_shows_the_gap_on_a_bar(monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    result = quiet_solve(GSMLModel(), DATA, yielding(np.eye(4)), progress=True)
    shown = capsys.readouterr()
    assert (shown.out, f"gap {result.gap:.1e}" in shown.err) == ("", True)


def test_a_reused_array_does_not_change_the_answer():
    def careless(problem):
        W = solve(GSMLModel(), DATA).W
        yield W
        W *= 100
        yield W

    result = quiet_solve(GSMLModel(), DATA, careless)
    assert_certified(result, GSMLModel(), DATA, cvxpy_optimum(GSMLModel(), DATA))


def yielding(*guesses):
    def faulty(problem):
        yield from guesses

    return faulty


@pytest.mark.parametrize(
    ("guess", "cause"),
    [
        (np.full((4, 4), np.nan), "NaN"),
        ((np.eye(4), np.full(60, np.inf)), "NaN"),
        (np.diag([-5.0, 1, 1, 1]), "outside the psd cone"),
    ],
)
def test_a_bad_point_is_named_and_proves_nothing(guess, cause):
    with pytest.warns(UserWarning, match=f"faulty gave .*{cause}.* at step 2"):
        result = quiet_solve(GSMLModel(), DATA, yielding(np.eye(4), guess))
    assert not result.converged
    assert_certified(result, GSMLModel(), DATA, cvxpy_optimum(GSMLModel(), DATA))


@pytest.mark.parametrize("guess", [np.eye(3), "W", (np.eye(4), [1.0, 2.0]), None])
def test_a_wrong_shape_is_an_error(guess):
    with pytest.raises(ValueError, match="faulty is at fault at step 1"):
        solve(GSMLModel(), DATA, yielding(guess))


def test_an_exception_names_the_solver_and_keeps_its_cause():
    def singular(problem):
        for step in count():
            yield np.linalg.inv((1 - step) * np.eye(4))

    with pytest.raises(RuntimeError, match="singular failed at step 2") as raised:
        solve(GSMLModel(), DATA, singular)
    assert isinstance(raised.value.__cause__, np.linalg.LinAlgError)


def test_a_function_cannot_change_the_problem_that_it_is_judged_on():
    data = Triplets(DATA.X, DATA.indices, weights=np.linspace(1, 2, 60))

    def meddling(problem):
        problem.gamma = 0.0
        problem.loss.weights[:] = 0
        yield np.eye(4)

    with pytest.raises(RuntimeError, match="read-only"):
        solve(GSMLModel(), data, meddling)


def test_a_model_that_is_no_sum_of_losses_is_refused():
    with pytest.raises(ValueError, match="'descent' cannot take RCAModel"):
        solve(RCAModel(), DATA, descent)
