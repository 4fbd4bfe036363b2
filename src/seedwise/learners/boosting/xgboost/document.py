"""Read and edit the JSON document in which XGBoost saves a model."""

import json
from collections.abc import Sequence
from functools import partial
from itertools import accumulate, chain, pairwise
from typing import Any

import numpy as np

from seedwise.core.types import Array, Model
from seedwise.learners.base.trees import Nodes, Trees


def to_json(booster: Any) -> Any:
    return json.loads(booster.save_raw("json"))


def to_bytes(saved: Any) -> bytearray:
    """XGBoost's parser does not decode escaped characters, so names are written as they are."""
    return bytearray(json.dumps(saved, ensure_ascii=False), "utf-8")


def model_in(saved: Any) -> Any:
    booster = saved["learner"]["gradient_booster"]
    return booster.get("gbtree", booster)["model"]  # DART wraps its trees once more.


def trees_in(saved: Any) -> Any:
    return model_in(saved)["trees"]


def rounds_in(saved: Any) -> list[list[Any]]:
    """The trees of each boosting round."""
    model = model_in(saved)
    return [model["trees"][a:b] for a, b in pairwise(model["iteration_indptr"])]


def set_rounds(saved: Any, rounds: Sequence[list[Any]]) -> None:
    """Replace the trees. Each round has one tree for each margin."""
    model = model_in(saved)
    model["trees"] = [tree | {"id": t} for t, tree in enumerate(chain.from_iterable(rounds))]
    model["tree_info"] = [margin for trees in rounds for margin in range(len(trees))]
    model["iteration_indptr"] = [*accumulate(map(len, rounds), initial=0)]
    model["gbtree_model_param"]["num_trees"] = str(len(model["trees"]))


def used_rounds(model: Model) -> Any:
    """The booster without the trees after its best round, which are stored but never used."""
    booster = model.get_booster()
    return up_to_best_round(booster) if hasattr(model, "best_iteration") else booster


def up_to_best_round(booster: Any) -> Any:
    """A slice of a booster forgets the levels of its categories, so they are put back."""
    sliced = booster[: booster.best_iteration + 1]
    if "c" in (booster.feature_types or ()) and (levels := model_in(to_json(booster)).get("cats")):
        saved = to_json(sliced)
        model_in(saved)["cats"] = levels
        sliced.load_model(to_bytes(saved))
    return sliced


def margins_of(model: Model, X: Any) -> Array:
    return np.asarray(model.predict(X, output_margin=True), float).reshape(X.shape[0], -1)


def read_trees(model: Model) -> Trees | None:
    """The model's trees, or None unless each round is one plain tree for each margin."""
    if model.booster not in (None, "gbtree") or not np.isnan(model.missing):
        return None
    saved = model_in(to_json(used_rounds(model)))
    trees = saved["trees"]
    if saved["gbtree_model_param"]["num_parallel_tree"] != "1" or not trees:
        return None
    if trees[0]["tree_param"]["size_leaf_vector"] != "1":
        return None

    def field(name: str, dtype: type = int) -> Array:
        return np.fromiter(chain.from_iterable(tree[name] for tree in trees), dtype)

    sizes = np.array([len(tree["left_children"]) for tree in trees])
    roots = np.cumsum(sizes) - sizes
    root_of, numbers = np.repeat(roots, sizes), field("split_conditions", np.float32)
    children = np.stack([field("left_children"), field("right_children")])
    children = np.where(children < 0, -1, children + root_of)
    categories, on_categories = np.full(len(numbers), None), field("split_type") > 0
    for root, tree in zip(roots, trees, strict=True):
        names = ("categories_nodes", "categories_segments", "categories_sizes")
        for node, start, size in zip(*map(tree.get, names), strict=True):
            categories[root + node] = sum(1 << c for c in tree["categories"][start : start + size])
    # XGBoost sends the listed categories right, and the numbers below a threshold left.
    left, right = np.where(on_categories, children[::-1], children)
    nodes = Nodes(
        roots=roots,
        left=left,
        right=right,
        features=field("split_indices"),
        thresholds=np.nextafter(numbers, np.float32(-np.inf)),
        categories=categories,
        missing_goes_left=field("default_left", bool) ^ on_categories,
        values=numbers.astype(float),
        leaf_ids=np.arange(len(numbers)) - root_of,
    )
    stored = [column for column in saved.get("cats", {}).get("enc", ()) if column["values"]]
    return Trees(nodes, np.float32, partial(_knows_levels, stored), partial(margins_of, model))


def _knows_levels(stored: list[dict[str, Any]], levels: list[list[Any]]) -> bool:
    """A model that stores no levels takes a frame's codes as they are."""
    if not stored:
        return True
    return len(stored) == len(levels) and all(map(_same_levels, stored, levels))


def _same_levels(stored: dict[str, Any], levels: list[Any]) -> bool:
    if "offsets" not in stored:
        return bool(stored["values"] == levels)
    names = [str(level).encode() for level in levels]
    ends = [*accumulate(map(len, names), initial=0)]
    return bool(stored["offsets"] == ends and stored["values"] == [*b"".join(names)])
