"""No result depends on the order of members, rows or classes."""

import numpy as np
import pytest

import seedwise as sw
from seedwise.ship.selection.rules import RULES

from tests.samples import members

P, Y = members(5, 150, 3, noise=np.linspace(0.4, 1, 5))
CLASSES = np.array(["ant", "bee", "cat"])


def pool(kind, m=slice(None), i=slice(None), c=slice(None)):
    shared = {"members": np.array(list("abcde"))[m], "ids": np.arange(150)[i]}
    if kind == "labels":
        return sw.Pool(CLASSES[P.argmax(2)][m][:, i], CLASSES[Y][i], **shared)
    if kind == "values":
        return sw.Pool(np.log(P[m][:, i, 0]), np.log(P.mean(0))[i, 0], **shared)
    if kind == "multilabel":
        return sw.Pool(P[m][:, i][..., c], np.eye(3)[Y][i][:, c], kind, CLASSES[c], **shared)
    p = P
    if kind == "tied":  # Quarters, so that many rows have two equally probable classes.
        p = np.random.default_rng(0).multinomial(4, P) / 4
    return sw.Pool(p[m][:, i][..., c], CLASSES[Y][i], classes=CLASSES[c], **shared)


def reorderings():
    rng = np.random.default_rng(1)
    return [{"m": rng.permutation(5)}, {"i": rng.permutation(150)}, {"c": [2, 0, 1]}]


def assert_same(a, b):
    if isinstance(a, dict):
        assert a.keys() == b.keys()
        for name in a.keys() - {"members", "index", "scores", "verdict"}:
            assert_same(a[name], b[name])
    elif isinstance(a, list):
        by_name = all(isinstance(x, str) or "member" in x for x in a)
        if by_name:
            a, b = (
                sorted(x, key=lambda e: e if isinstance(e, str) else e["member"]) for x in (a, b)
            )
        for x, y in zip(a, b, strict=True):
            assert_same(x, y)
    else:
        assert a == (pytest.approx(b, abs=1e-9) if isinstance(a, float) else b)


@pytest.mark.parametrize("order", reorderings(), ids=["members", "rows", "classes"])
@pytest.mark.parametrize("kind", ["probabilities", "tied", "labels", "multilabel", "values"])
@pytest.mark.parametrize("analyse", [sw.stability, sw.compare, sw.select])
def test_analyses(analyse, kind, order):
    assert_same(analyse(pool(kind)).to_dict(), analyse(pool(kind, **order)).to_dict())


@pytest.mark.parametrize("order", reorderings(), ids=["members", "rows", "classes"])
def test_every_rule_and_a_jackknifed_metric(order):
    first, second = pool("probabilities"), pool("probabilities", **order)
    for rule in RULES:
        assert_same(sw.select(first, rule).to_dict(), sw.select(second, rule).to_dict())
    assert_same(*(sw.compare(p, metric="f1_macro").to_dict() for p in (first, second)))
