"""Pools at the extremes: very many labels, members or groups."""

from types import SimpleNamespace

import numpy as np
import pytest

import seedwise as sw
from seedwise.measure.spread import differences


def labelled(count, rows, classes):
    rng = np.random.default_rng(0)
    y = rng.permutation(rows) % classes
    labels = np.where(rng.random((count, rows)) < 0.2, rng.integers(classes, size=(count, rows)), y)
    return sw.Pool(labels, y, "labels")


def test_many_labels_are_never_made_one_hot_row_by_row():
    pool = labelled(3, 100_000, 100_000)
    labels, right = pool.predictions, pool.predictions == pool.y
    flips = (labels != np.roll(labels, 1, axis=0)).mean(axis=1)
    result = sw.stability(pool, worst=2)
    assert result.flip_rate == pytest.approx(flips.mean())
    assert result.variance == pytest.approx(flips.mean() / 100_000)
    assert sw.compare(pool).score == pytest.approx(right.mean(axis=1).max())
    assert sw.select(pool, "median").name in pool.members
    assert sw.flips(labels[0], labels[1], kind="labels").rate == pytest.approx(flips[1])


def test_many_labels_give_the_statistics_of_their_one_hot_form(monkeypatch):
    plain = labelled(6, 200, 30)
    pool = sw.Pool([*plain.predictions, np.zeros(200, int)], plain.y, "labels", positive=3)

    def statistics():
        stability, chosen = sw.stability(pool), sw.select(pool, divergence="js")
        assert chosen.collapsed == ("member_6",)
        return [
            *(end for interval in stability.intervals.values() for end in interval),
            *stability.pairwise.ravel(),
            *chosen.scores,
            *sw.select(pool, "median").scores,
            sw.flips(*pool.predictions[:2], kind="labels").rmse,
        ]

    wide = statistics()
    monkeypatch.setattr("seedwise.measure.labels._MAX_ONE_HOT", 0)
    assert statistics() == pytest.approx(wide)


def test_a_confusion_matrix_that_cannot_fit_is_refused(monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=10**6))
    with pytest.raises(sw.InputError, match=r"1,000 classes.*no confusion matrix"):
        sw.compare(labelled(2, 2000, 1000), metric="balanced_accuracy")


@pytest.mark.parametrize("shape", [(300, 3), (3, 300), (300, 2, 100)])
def test_differences_among_many_members(shape, rng):
    decisions = rng.random(shape) < 0.02
    unequal = (decisions != decisions[:, None]).reshape(shape[0], *shape[:2], -1)
    assert np.array_equal(differences(decisions), unequal.any(axis=3))


def test_a_group_for_each_row_is_no_grouping(rng):
    y = rng.integers(2, size=50_000)
    scores = rng.random((3, len(y)))
    plain, grouped = (sw.stability(sw.Pool(scores, y, groups=g)) for g in (None, np.arange(len(y))))
    assert [*grouped.intervals["flip_rate"]] == pytest.approx([*plain.intervals["flip_rate"]])
