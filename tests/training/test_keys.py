"""Keyed samples keep their rows when the table changes."""

import numpy as np
import pytest

from seedwise.core.samples import Samples
from seedwise.training.keys import RowKeys

RNG = np.random.default_rng(0)
X, Y = RNG.standard_normal((3000, 3)), RNG.integers(2, size=3000)


def blocks(rows, salt=7, classifies=True):
    keys = RowKeys.of(rows, classifies)
    return np.array([keys.block(salt, index, 6) for index in range(6)])


def test_blocks_are_equal_and_disjoint_and_depend_on_the_salt():
    masks = blocks(Samples(X, Y), classifies=False)
    assert masks.sum(axis=1).tolist() == [500] * 6
    assert (masks.sum(axis=0) == 1).all()
    assert (masks[0] & blocks(Samples(X, Y), 8)[0]).sum() == pytest.approx(500 / 6, abs=25)


def test_a_row_keeps_its_block_when_others_come_go_and_move():
    kept = RNG.permutation(3000)[:2700]
    before, after = blocks(Samples(X, Y)).argmax(0), blocks(Samples(X[kept], Y[kept])).argmax(0)
    assert (before[kept] == after).mean() > 0.97


def test_copies_of_a_row_are_sampled_one_by_one():
    cells = RNG.integers(2, size=(3000, 1))
    left_out = blocks(Samples(cells, cells[:, 0]))[0]
    assert [left_out[cells[:, 0] == value].mean() for value in (0, 1)] == pytest.approx(
        [1 / 6] * 2, abs=0.03
    )


def test_a_group_stays_whole():
    groups = RNG.integers(200, size=3000)
    place = blocks(Samples(X, Y, groups=groups), classifies=False)[2]
    assert {*groups[place]}.isdisjoint(groups[~place])


def test_a_rare_class_is_never_left_out():
    y = np.where(np.arange(3000) < 2, 2, Y)
    assert not blocks(Samples(X, y))[:, :2].any()


def test_one_large_group_does_not_unbalance_the_blocks():
    masks = blocks(Samples(X, Y, groups=np.maximum(np.arange(3000), 2000)), classifies=False)
    assert masks.sum(axis=1).tolist() == [500] * 6


def test_rows_with_exactly_one_copy_are_counted():
    rows = np.concatenate([np.arange(800), np.arange(100), np.full(100, 799)])
    assert RowKeys.of(Samples(X[rows], Y[rows]), True).duplicated == 0.2
