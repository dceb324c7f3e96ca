from copy import copy
from dataclasses import replace
from itertools import pairwise

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

from gsml_sdp import COMID, GSML, GSMLCV, Subgradient, plots, solve, solve_path
from gsml_sdp.models import GSMLModel
from gsml_sdp.plots.figures import new_axes, new_figure, save_figure
from gsml_sdp.synthetic import four_classes
from problems import cvxpy_optimum, quiet_solve, triplets

points, y = four_classes(40, 2, random_state=0)
X = pd.DataFrame(points * [1, 1000, 1, 1], columns=["cost $_$", "b", "c", "d"])


@pytest.fixture(scope="module")
def learner():
    return GSMLCV(3, cv=2, n_rounds=1).fit(X, y)


def test_embedding_draws_each_class_where_transform_puts_it(learner):
    ax = new_axes()
    assert plots.plot_embedding(learner, X, 3 - y, ax=ax) is ax
    assert [text.get_text() for text in ax.get_legend().texts] == list("0123")
    np.testing.assert_allclose(ax.collections[0].get_offsets(), learner.transform(X)[y == 3, :2])


@pytest.mark.parametrize("labels", [[1.0, np.nan, 0.0], ["b", None, "a"], ["b", None, 7]])
def test_embedding_draws_the_rows_without_a_label_too(labels):
    column = np.array(labels * 2, dtype=float if labels[0] == 1 else object)
    ax = plots.plot_embedding(np.eye(4), csr_array(points[:6]), column, ax=new_axes())
    assert [len(drawn.get_offsets()) for drawn in ax.collections] == [2, 2, 2]


def test_a_metric_of_rank_one_is_drawn_against_the_row():
    ax = plots.plot_embedding(GSML(n_components=1).fit(X, y), X, ax=new_axes())
    np.testing.assert_array_equal(ax.collections[0].get_offsets()[:, 1], np.arange(40))


def test_spectrum_and_heat_map_show_the_metric_on_scaled_features(learner, tmp_path):
    W = learner.get_mahalanobis_matrix() * np.outer(X.std(ddof=0), X.std(ddof=0))
    bars = plots.plot_spectrum(learner, ax=new_axes()).patches
    np.testing.assert_allclose(
        [bar.get_height() for bar in bars], np.linalg.eigvalsh(W)[::-1], atol=1e-9
    )
    ax = plots.plot_metric(learner, ax=new_axes())
    np.testing.assert_allclose(ax.images[0].get_array(), W, atol=1e-9)
    save_figure(ax, tmp_path / "metric.png")  # the dollar signs would be a broken formula
    assert (tmp_path / "metric.png").read_bytes().startswith(b"\x89PNG")


def test_the_plain_distance_of_wide_data_is_drawn_though_it_is_sparse(learner):
    plain = copy(learner)
    plain.metric_ = replace(learner.metric_, factor=2 * csr_array(np.eye(4)), width=4)
    bars = plots.plot_spectrum(plain, ax=new_axes()).patches
    assert [bar.get_height() for bar in bars] == [4] * 4
    assert plots.plot_embedding(plain, X, ax=new_axes()).collections[0].get_offsets().shape == (
        40,
        2,
    )


def test_convergence_ends_at_the_results_gap_on_axes_of_its_own(learner):
    ax = plots.plot_convergence(learner.result_)
    assert ax.lines[0].get_ydata()[-1] == pytest.approx(learner.result_.history[-1].gap)
    assert ax.figure is plt.gcf()
    plt.close(ax.figure)


@pytest.mark.parametrize("x", ["iteration", "seconds", "passes"])
def test_the_true_error_of_each_iterate_is_drawn_beside_the_best(x):
    model, data = GSMLModel(10), triplets()
    run = quiet_solve(model, data, Subgradient(step_size=0.01, as_printed=True), max_iter=20)
    optimum, exact = cvxpy_optimum(model, data), solve(model, data, tol=1e-8)
    errors = np.array([record.iterate_objective for record in run.history]) / optimum - 1
    for results, given in [(run, optimum), (run, exact), ([run, exact], None)]:
        ax = plots.plot_convergence(results, x=x, y="error", optimum=given, ax=new_axes())
        best, own = ax.lines[:2]
        np.testing.assert_array_equal(own.get_xdata(), [getattr(r, x) for r in run.history[1:]])
        np.testing.assert_allclose(own.get_ydata(), errors[1:], rtol=1e-5)
        np.testing.assert_allclose(best.get_ydata(), np.minimum.accumulate(errors)[1:], rtol=1e-5)
    with pytest.raises(ValueError, match="needs the optimum"):
        plots.plot_convergence(run, y="error")


def test_path_is_drawn_in_order_and_marks_the_choice(learner):
    path = solve_path(learner.model_, learner.data_, [10, 100, 1], tol=1e-3)
    top = plots.plot_path(path, ax=new_axes()).lines[0]
    np.testing.assert_array_equal(top.get_xdata(), [1, 10, 100])
    assert top.get_ydata()[0] == pytest.approx(np.linalg.eigvalsh(path[2].W)[-1])
    assert plots.plot_path(learner, ax=new_axes()).lines[-1].get_xdata()[0] == learner.gamma_


def test_regret_is_drawn_per_pair():
    stream = COMID(record=True).partial_fit(X, y)
    counts, regret = stream.regret(3)
    curve = plots.plot_regret(stream, n_points=3, ax=new_axes()).lines[0]
    np.testing.assert_allclose(curve.get_xydata(), np.c_[counts, regret / counts])
    with pytest.raises(ValueError, match="no certificate"):
        plots.plot_convergence(stream)


@pytest.mark.parametrize("scale", [1e-4, 1e-3, 1e5])
def test_tick_labels_of_an_embedding_do_not_collide(learner, scale):
    ax = new_figure((4.0, 3.0)).subplots()
    plots.plot_embedding(learner, X * scale, y, ax=ax).figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in ax.get_xticklabels()]
    assert all(left.x1 < right.x0 for left, right in pairwise(boxes))


def test_a_bare_matrix_is_drawn_against_whole_numbers():
    for ax in (draw(np.eye(3), ax=new_axes()) for draw in (plots.plot_metric, plots.plot_spectrum)):
        assert (ax.get_xticks() % 1 == 0).all()
