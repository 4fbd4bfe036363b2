"""Read and edit the text in which LightGBM saves a model."""

import re
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from seedwise.core.types import Array, Model
from seedwise.learners.base.parameters import Role
from seedwise.learners.base.parameters.lightgbm import PARAMETERS
from seedwise.learners.base.trees import Nodes, Trees

_CATEGORIES, _DEFAULT_LEFT, _ZERO_IS_MISSING, _NAN_IS_MISSING = 1, 2, 4, 8  # decision_type bits
_SETTINGS, _END = "\nparameters:\n", "end of trees"
_SETTING = re.compile(r"^\[(\w+): .*\]$", re.MULTILINE)
_OBJECTIVE = re.compile(r"^objective=.*\n", re.MULTILINE)
_TREE = re.compile(r"^Tree=\d+\n", re.MULTILINE)
_SIZES = re.compile(r"^tree_sizes=.*\n", re.MULTILINE)
_OUTPUTS = re.compile(r"^(leaf_value|internal_value)=(.*)$", re.MULTILINE)


def has_known_format(text: str) -> bool:
    return "\nversion=v4\n" in text


def numbers(text: str, name: str, dtype: type = int) -> Array:
    """The values of one field in all the trees, end to end."""
    return np.array(" ".join(_lines(text, name)).split(), dtype)


def _lines(text: str, name: str) -> list[str]:
    return re.findall(f"\n{name}=(.*)", text)


def margins_of(model: Model, X: Any) -> Array:
    """Raw scores from the booster itself, which skips the estimator's checks of the rows."""
    threads = model.booster_.params.get("num_threads", 1)
    return np.reshape(
        model.booster_.predict(X, raw_score=True, num_threads=threads), (X.shape[0], -1)
    )


def read_trees(model: Model) -> Trees | None:
    """The model's trees, or None if any is linear or takes zero as missing."""
    text = model.booster_.model_to_string()
    if not has_known_format(text) or "\nis_linear=1" in text:
        return None
    leaves, kinds = numbers(text, "num_leaves"), numbers(text, "decision_type")
    if (kinds & _ZERO_IS_MISSING).any():
        return None
    # All splits are numbered first, and then all leaves. In the text, ~k is a tree's leaf k.
    first_split, first_leaf = np.cumsum(leaves - 1) - (leaves - 1), np.cumsum(leaves) - leaves
    tree, padding = np.repeat(np.arange(len(leaves)), leaves - 1), (0, leaves.sum())
    children = np.stack([numbers(text, "left_child"), numbers(text, "right_child")])
    children = np.where(
        children < 0, len(kinds) + first_leaf[tree] + ~children, first_split[tree] + children
    )
    left, right = np.pad(children, ((0, 0), padding), constant_values=-1)
    thresholds, on_categories = numbers(text, "threshold", float), kinds & _CATEGORIES > 0
    categories = np.full(len(left), None)
    categories[np.flatnonzero(on_categories)] = _category_sets(text)
    # A split that saw no missing value in training treats one as zero.
    missing_goes_left = np.where(kinds & _NAN_IS_MISSING, kinds & _DEFAULT_LEFT, thresholds >= 0)
    nodes = Nodes(
        roots=np.where(leaves > 1, first_split, len(kinds) + first_leaf),
        left=left,
        right=right,
        features=np.pad(numbers(text, "split_feature"), padding),
        thresholds=np.pad(thresholds, padding),
        categories=categories,
        missing_goes_left=np.pad((missing_goes_left > 0) & ~on_categories, padding),
        values=np.pad(numbers(text, "leaf_value", float), (len(kinds), 0)),
        leaf_ids=np.pad(np.arange(leaves.sum()) - np.repeat(first_leaf, leaves), (len(kinds), 0)),
    )
    levels = model.booster_.pandas_categorical
    return Trees(nodes, np.float64, lambda given: given == levels, partial(margins_of, model))


def _category_sets(text: str) -> list[int]:
    """The categories that go left in each categorical split. The text has them as 32-bit words."""
    sets = []
    for ends, words in zip(
        _lines(text, "cat_boundaries"), _lines(text, "cat_threshold"), strict=True
    ):
        packed = np.array(words.split(), "<u4").tobytes()
        bounds = pairwise(4 * int(end) for end in ends.split())
        sets += [int.from_bytes(packed[a:b], "little") for a, b in bounds]
    return sets


def splits(text: str) -> set[tuple[int, float]]:
    on_categories = numbers(text, "decision_type") & _CATEGORIES
    thresholds = np.where(on_categories, 0.0, numbers(text, "threshold", float))
    return {*zip(numbers(text, "split_feature").tolist(), thresholds.tolist(), strict=True)}


def without_sizes(text: str) -> str:
    return _SIZES.sub("", text)


def named_like(other: str, text: str) -> str:
    """A model's text, with the column names and the thread count of another's."""
    for pattern in (r"\nfeature_names=.*", r"\n\[num_threads: .*"):
        text = text.replace(re.findall(pattern, text)[0], re.findall(pattern, other)[0], 1)
    return text


def first_trees(text: str, count: int) -> str:
    return _with_trees(text, _trees(text)[:count])


def mean_of(texts: Sequence[str], per_round: int, like: str) -> str:
    """A model with the settings of ``like`` and the trees of all, whose margins are their mean."""

    def shrink(line: re.Match[str]) -> str:
        return f"{line[1]}={' '.join(repr(float(v) / len(texts)) for v in line[2].split())}"

    models = [_trees(_OUTPUTS.sub(shrink, text)) for text in texts]
    placed = [(t // per_round, tree) for trees in models for t, tree in enumerate(trees)]
    placed.sort(key=lambda pair: pair[0])
    return _with_trees(like, [tree for _, tree in placed])


def _trees(text: str) -> list[str]:
    return _TREE.split(text.partition(_END)[0])[1:]


def _with_trees(text: str, trees: Sequence[str]) -> str:
    """A model's text with other trees. Its header lists the length of each."""
    head, _, tail = text.partition(_END)
    blocks = [f"Tree={t}\n{tree}" for t, tree in enumerate(trees)]
    sizes = f"tree_sizes={' '.join(str(len(block)) for block in blocks)}\n"
    return _SIZES.sub(sizes, _TREE.split(head, maxsplit=1)[0]) + "".join(blocks) + _END + tail


def with_objective_of(member: str, grown: str) -> str:
    """Restore the member's objective in a model's text, since training on a custom loss drops it.

    The other settings in the text remain those under which the new trees were grown.
    """
    own = {
        line[1]: line[0]
        for line in _SETTING.finditer(member.partition(_SETTINGS)[2])
        if PARAMETERS.role(line[1]) in (Role.MODEL, Role.REFIT) or line[1] == "metric"
    }
    body, _, settings = _OBJECTIVE.sub("", grown).partition(_SETTINGS)
    link = "".join(_OBJECTIVE.findall(member))
    body = body.replace("\nfeature_names=", f"\n{link}feature_names=", 1)
    return body + _SETTINGS + _SETTING.sub(lambda line: own.get(line[1], line[0]), settings)
