"""A booster's trees as flat arrays, in a form that belongs to no one library."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from seedwise.core.types import Array


class Nodes(NamedTuple):
    """The nodes of many trees, numbered together. All but ``roots`` have one entry per node.

    Attributes:
        roots: The first node of each tree.
        left: The left child, or -1 for a leaf.
        right: The right child, or -1 for a leaf.
        features: The column that a split reads.
        thresholds: A number goes left if it is at most this.
        categories: None for a numeric split. Otherwise an integer, whose bit k is set if the
            category with code k goes left.
        missing_goes_left: Where a missing value goes.
        values: What a leaf adds to its margin.
        leaf_ids: The library's own index of a leaf within its tree.
    """

    roots: Array
    left: Array
    right: Array
    features: Array
    thresholds: Array
    categories: Array
    missing_goes_left: Array
    values: Array
    leaf_ids: Array

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        starts = np.cumsum([0, *(len(part.left) for part in parts[:-1])])
        renumbered = [
            (*(np.where(nodes < 0, -1, nodes + start) for nodes in part[:3]), *part[3:])
            for part, start in zip(parts, starts, strict=True)
        ]
        return cls(*map(np.concatenate, zip(*renumbered, strict=True)))

    def walk(self) -> tuple[list[Array], Array]:
        """The splits at each depth, and the tree of each node, which is -1 for a pruned one."""
        by_depth, frontier = [], self.roots
        tree = np.full(len(self.left), -1)
        tree[frontier] = np.arange(len(frontier))
        while len(splits := frontier[self.left[frontier] >= 0]):
            by_depth.append(splits)
            frontier = np.append(self.left[splits], self.right[splits])
            tree[frontier] = np.tile(tree[splits], 2)
        return by_depth, tree


@dataclass(frozen=True)
class Trees:
    """The trees of one fitted booster. With K margins, tree ``t`` adds to margin ``t % K``.

    Attributes:
        nodes: Their nodes.
        dtype: The precision to which the library rounds a number before it compares it.
        knows_levels: Whether the model gives categories the codes that a data frame does. It gets
            the levels of each of the frame's categorical columns.
        margins: The library's own raw scores, as rows x margins.
    """

    nodes: Nodes
    dtype: type
    knows_levels: Callable[[list[list[Any]]], bool]
    margins: Callable[[Any], Array]
