import json
import math
from itertools import permutations

import numpy as np
import pytest
from scipy.stats import multivariate_normal, norm
from sklearn.base import clone
from sklearn.ensemble import RandomForestRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.kernel_approximation import RBFSampler
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LinearRegression, Ridge, RidgeClassifier
from sklearn.model_selection import LeaveOneGroupOut, LeaveOneOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import seedwise as sw
from seedwise import criteria

RNG = np.random.default_rng(0)
X = RNG.normal(size=(20, 50))
Y = X[:, :2] + 0.3 * RNG.normal(size=(20, 2)) + 1
SMALL = np.array([[1, 2, 0, -1], [0, 1, 3, 1]])


def features(width):
    return make_pipeline(
        RBFSampler(gamma=0.01, n_components=width, random_state=0), LinearRegression()
    )


@pytest.mark.parametrize(
    "given", [{"features": SMALL}, {"gram": SMALL @ SMALL.T}], ids=["primal", "dual"]
)
def test_a_case_worked_by_hand(given):
    found = criteria.iic(y=[1, 2], **given)
    assert found.value == pytest.approx(-0.0395007916, abs=1e-10)
    terms = {"regulariser": math.log(31 / 130), "sharpness": math.log(65) / 2}
    assert found.terms == pytest.approx(terms | {"curvature": 0, "size": -math.log(2)})
    np.testing.assert_allclose(criteria.loo(y=[1, 2], **given).residuals, [9 / 11, 11 / 6])
    assert criteria.pac_bayes(y=[1, 2], delta=1, **given).value == pytest.approx(
        1.2945535185, abs=1e-10
    )


@pytest.mark.parametrize("width", [6, 50])
def test_the_evidence_is_one_integral_in_weight_space_and_in_function_space(width):
    A, y, gamma, tau = X[:, :width], Y[:, 0], 0.3, 0.7
    over_functions = multivariate_normal(cov=tau * A @ A.T + gamma * np.eye(20)).logpdf(y)
    precision = A.T @ A / gamma + np.eye(width) / tau
    mode = np.linalg.solve(precision, A.T @ y / gamma)
    joint = norm(A @ mode, gamma**0.5).logpdf(y).sum() + norm(0, tau**0.5).logpdf(mode).sum()
    over_weights = joint - np.linalg.slogdet(precision / (2 * math.pi))[1] / 2
    for given in ({"features": A}, {"gram": A @ A.T}):
        found = criteria.evidence(y=y, gamma=gamma, tau=tau, **given).value
        assert (found, found) == pytest.approx((over_functions, over_weights))


def test_the_evidence_is_cumulative_cross_validation():
    """The sum, over the sizes of the training set, of the mean log score of one more row."""
    G, y, scores = X[:4] @ X[:4].T / 50 + 0.2 * np.eye(4), Y[:4, 0], []
    for order in map(list, permutations(range(4))):
        for size, row in enumerate(order):
            seen = order[:size]
            weights = np.linalg.solve(G[np.ix_(seen, seen)], G[seen, row])
            spread = math.sqrt(G[row, row] - weights @ G[seen, row])
            scores.append(norm(weights @ y[seen], spread).logpdf(y[row]))
    found = criteria.evidence(features=X[:4], y=y, gamma=0.2, tau=1 / 50)
    assert found.value == pytest.approx(4 * np.mean(scores))


def test_the_iic_is_the_evidence_without_noise_at_its_best_prior():
    found = criteria.factorise(features=X, y=Y)
    assert -2 / 40 * criteria.evidence(found, gamma=0).value == pytest.approx(
        criteria.iic(found).value + 1 + math.log(4 * math.pi)
    )


@pytest.mark.parametrize("given", [{}, {"gamma": 0.5}, {"tau": 0.5}])
def test_the_best_variances_beat_their_neighbours(given):
    found = criteria.factorise(features=X[:, :6], y=Y)
    best = criteria.evidence(found, **given)
    for name in best.details.keys() - given.keys():
        for factor in (0.99, 1.01):
            assert (
                criteria.evidence(found, **best.details | {name: factor * best.details[name]}).value
                < best.value
            )


@pytest.mark.parametrize(
    ("model", "width"),
    [
        *((LinearRegression(fit_intercept=i), w) for i in (True, False) for w in (5, 19, 20, 50)),
        *((Ridge(3.0), width) for width in (5, 50)),
        (KernelRidge(1e-9, kernel="rbf"), 50),
        (KernelRidge(kernel="poly", gamma=0.3, degree=2, coef0=0.5), 5),
        (KernelRidge(kernel=lambda a, b, c: c + a @ b, kernel_params={"c": 2}), 5),
        (GaussianProcessRegressor(RBF(3.0), alpha=0.1, optimizer=None), 5),
        (features(100), 50),
    ],
)
def test_leave_one_out_is_what_refitting_gives(model, width):
    expected = Y - cross_val_predict(model, X[:, :width], Y, cv=LeaveOneOut())
    np.testing.assert_allclose(
        criteria.loo(model, X[:, :width], Y).residuals, expected, rtol=1e-5, atol=1e-7
    )


def test_a_row_with_a_feature_of_its_own_and_a_classifier():
    A, labels = np.c_[X[:, :3], np.arange(20) == 0], np.array(["a", "b", "c"])[np.arange(20) % 3]
    model = LinearRegression(fit_intercept=False)
    np.testing.assert_allclose(
        criteria.loo(model, A, Y).residuals, Y - cross_val_predict(model, A, Y, cv=LeaveOneOut())
    )
    scores = cross_val_predict(
        RidgeClassifier(), A, labels, cv=LeaveOneOut(), method="decision_function"
    )
    residuals = criteria.loo(RidgeClassifier(), A, labels).residuals
    np.testing.assert_allclose(residuals + scores, 2 * (labels[:, None] == ["a", "b", "c"]) - 1)


def test_leverage_and_influence():
    def by_row(width):
        rows = criteria.loo(features=X[:, :width], y=Y[:, 0]).rows
        assert (np.diff(rows["influence"]) <= 0).all()
        return next(row for row in rows if row["row"] == 0)

    def solved(A, y):
        return np.linalg.lstsq(A, y)[0]

    A, y = X[:, :5], Y[:, 0]
    moved, noise = (
        A @ (solved(A, y) - solved(A[1:], y[1:])),
        np.square(y - A @ solved(A, y)).sum() / 15,
    )
    assert by_row(5)["leverage"] == pytest.approx((A @ np.linalg.pinv(A))[0, 0])
    assert by_row(5)["influence"] == pytest.approx(moved @ moved / (5 * noise))
    novel = X[0] - X[1:].T @ solved(X[1:].T, X[0])
    assert by_row(50)["leverage"] == pytest.approx(novel @ novel / (X[0] @ X[0]))
    assert by_row(50)["influence"] == pytest.approx(
        1 - np.square(solved(X[1:], y[1:])).sum() / np.square(solved(X, y)).sum()
    )


def test_bic_and_aic():
    model, y = LinearRegression().fit(X[:, :3], Y[:, 0]), Y[:, 0]
    residuals = y - model.predict(X[:, :3])
    deviance = -2 * norm(0, residuals.std()).logpdf(residuals).sum()
    assert criteria.bic(model, X[:, :3], y).value == pytest.approx(deviance + 4 * math.log(20))
    assert criteria.aic(model, X[:, :3], y).value == pytest.approx(deviance + 8)
    assert criteria.bic(model, X[:, :15], y).findings[0].code == "near_threshold"


def test_predictive_variance_is_a_gaussian_process_posterior():
    y, new = Y[:, 0], X[:, 5:10]
    tau = criteria.evidence(RBF(2.0), X[:, :5], y, gamma=0).details["tau"]
    process = GaussianProcessRegressor(ConstantKernel(tau) * RBF(2.0), optimizer=None).fit(
        X[:, :5], y
    )
    found = criteria.predictive_variance(RBF(2.0), X[:, :5], y, new=new)
    np.testing.assert_allclose(found, process.predict(new, return_std=True)[1] ** 2, rtol=1e-5)

    best = criteria.evidence(LinearRegression(), X[:, :5], y).details
    A, B = np.c_[X[:, :5], np.ones(20)], np.c_[new, np.ones(20)]
    covariance = np.linalg.inv(A.T @ A / best["gamma"] + np.diag([1 / best["tau"]] * 5 + [0]))
    found = criteria.predictive_variance(LinearRegression(), X[:, :5], y, new=new)
    np.testing.assert_allclose(found, np.vecdot(B @ covariance, B))


@pytest.mark.parametrize("kernel", [False, True])
def test_duplicates_count_once_and_are_left_out_together(kernel):
    def given(rows):
        return {"gram": rows @ rows.T} if kernel else {"features": rows}

    twice, clash = np.r_[X, X[:2]].round(), np.r_[Y[:2] - 1, Y[2:], Y[:2] + 1]
    found, plain = criteria.iic(y=clash, **given(twice)), criteria.iic(y=Y, **given(X.round()))
    assert found.value == pytest.approx(plain.value)
    assert "2 duplicate rows counted as the first copy, and targets" in found.findings[0].message
    residuals = criteria.loo(y=clash, **given(twice)).residuals
    np.testing.assert_allclose(
        residuals[20:] - 1, criteria.loo(y=Y, **given(X.round())).residuals[:2]
    )


@pytest.mark.parametrize("model", [Ridge(), LinearRegression()])
@pytest.mark.parametrize("rows", [(X[:, :3] * [1e6, 1, 0.5]).astype("f4"), X[:, :3] * [1, 1, 1e15]])
def test_the_units_of_a_column_hide_no_other(model, rows):
    A, errors = rows.astype(float), []
    scale = A.std(axis=0)
    for i in range(20):
        rest, penalty = np.delete(A, i, 0), np.diag(getattr(model, "alpha", 0) / scale**2)
        Z, y = (rest - rest.mean(0)) / scale, np.delete(Y, i, 0)
        weights = np.linalg.solve(Z.T @ Z + penalty, Z.T @ y)
        errors.append(Y[i] - y.mean(0) - (A[i] - rest.mean(0)) / scale @ weights)
    np.testing.assert_allclose(criteria.loo(model, rows, Y).residuals, errors, atol=1e-6)


def test_rank_leaves_copies_out_together_for_every_candidate():
    rows, y = np.r_[X[:, :5], X[:9, :5]], np.r_[Y, Y[:9] + 0.1]
    candidates = {a: KernelRidge(a, kernel="rbf") for a in (1e-9, 0.1)} | {
        "linear": LinearRegression()
    }
    for row in criteria.rank(candidates, rows, y).table:
        model = next(model for name, model in candidates.items() if str(name) == row["name"])
        groups = np.arange(29) % 20
        predictions = cross_val_predict(model, rows, y, cv=LeaveOneGroupOut(), groups=groups)
        assert row["loo"] == pytest.approx(np.square(y - predictions).mean(), rel=1e-4)


def test_a_gaussian_process_is_fitted_and_its_white_noise_is_a_ridge():
    process = GaussianProcessRegressor(RBF(0.5) + WhiteKernel())
    fitted = clone(process).fit(X[:, :1], Y[:, 0])
    spread = fitted.predict(X[:, 1:2], return_std=True)[1] ** 2 - fitted.kernel_.k2.noise_level
    np.testing.assert_allclose(
        criteria.predictive_variance(process, X[:, :1], Y[:, 0], new=X[:, 1:2]), spread, atol=1e-8
    )
    assert not criteria.loo(process, X[:, :1], Y[:, 0]).interpolates


def test_the_callers_rows_and_random_state_are_left_alone():
    rows, generator = X.copy(), np.random.get_state()[1].copy()
    model = make_pipeline(StandardScaler(copy=False), RBFSampler())
    assert (
        criteria.loo(model, rows, Y[:, 0]).value
        == criteria.loo(model, X, Y[:, 0].astype(object)).value
    )
    assert (rows == X).all()
    assert (np.random.get_state()[1] == generator).all()


def test_rank_keeps_the_scales_apart():
    candidates = {f"width {w}": features(w) for w in (2, 8, 17, 40, 400)} | {
        "forest": RandomForestRegressor()
    }
    found = criteria.rank(candidates, X[:, :3], Y)
    table = found.table.to_frame().set_index("name")
    assert found.best == min(
        table.index, key=lambda name: criteria.loo(candidates[name], X[:, :3], Y).value
    )
    assert [*table.loc[["width 2", "width 17", "width 400"], "criterion"]] == ["bic", "bic", "iic"]
    assert (table.groupby("scale")["value"].rank() == table["place"]).all()
    assert "forest was not ranked" in found.findings[-1].message
    assert len(found.plot().child_axes) == 3
    assert json.loads(found.to_json())["best"] == found.best
    assert not hasattr(clone(candidates["width 2"])[0], "random_weights_")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: criteria.iic(features=X[:, :5], y=Y), "rank 5, to rounding, for 20 rows. Use bic"),
        (lambda: criteria.iic(RBF(1e4), X[:, :2], Y), "to rounding"),
        (lambda: criteria.iic(Ridge(10), X, Y), "its ridge of 10"),
        (lambda: criteria.bic(features=X, y=Y), "fits its rows exactly. Use iic"),
        (lambda: criteria.iic(gram=X, y=Y), "not square"),
        (lambda: criteria.iic(gram=-np.eye(20), y=Y), "positive semi-definite"),
        (lambda: criteria.iic(features=X, y=Y[1:]), "20 rows and 19 targets"),
        (lambda: criteria.iic(features=X * np.nan, y=Y), "finite"),
        (lambda: criteria.iic(features=X, y=0 * Y), "nothing to fit"),
        (lambda: criteria.iic(features=X, gram=X, y=Y), "given twice"),
        (lambda: criteria.iic(Ridge(), X, Y, curvature=False, seed=1), "no 'curvature' and 'seed'"),
        (lambda: criteria.loo(features=X, y=Y, memory=0), "kernel model takes no 'memory'"),
        (lambda: criteria.predictive_variance(Ridge(), X, Y, new=X, start={}), "takes no 'start'"),
        (lambda: criteria.bic(Ridge(), X, Y, ridge=1), "features= or gram= only"),
        (lambda: criteria.evidence(features=X[:, :5], y=Y, gamma=0), "singular"),
        (lambda: criteria.loo(RBF(), np.zeros((50_000, 1)), np.zeros(50_000)), "20 GB"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(sw.InputError, match=message):
        call()
