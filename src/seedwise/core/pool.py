"""Several models' predictions for the same rows."""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from seedwise.core import frames, truth
from seedwise.core.decisions import DecisionRule, Scoring, Threshold
from seedwise.core.errors import InputError, check_choice
from seedwise.core.inputs import check_predictions
from seedwise.core.kinds import PredictionSummary, resolve_kind, row_blocks
from seedwise.core.labels import is_masked, unique_labels
from seedwise.core.lazy_models import LazyModels
from seedwise.core.results import Finding
from seedwise.core.types import Array, Label, Location, Metric, Model
from seedwise.display.text import format_list, pluralise

MAX_MEMBERS = 2000


class Pool:
    """The predictions of several members for the same rows, with the truth if it is known.

    Args:
        predictions: Members x rows x classes, or members x rows. An array is not copied, so it
            can be memory-mapped. Two-class scores may be given for the second class alone. A data
            frame has one column a member; several pandas objects are joined by their labels.
        y: The true answer for each row. A class label of -100 is refused as padding, unless
            ``classes`` names it.
        kind: ``"probabilities"``, ``"logits"``, ``"labels"``, ``"multilabel"`` or ``"values"``.
            Inferred where there is one reading only.
        classes: The label of each column.
        members: A name for each member.
        ids: A name for each row.
        groups: Rows that share a group count as one in every interval and test.
        models: The fitted model behind each member.
        threshold, positive, metric: The defaults for every analysis of this pool.
        varied: What differs between the members, if known, by its name in ``train``.
        findings: What the pool's maker wants every analysis to pass on.

    >>> Pool([["cat", "dog", "dog"], ["cat", "cat", "dog"]])
    Pool(2 members, 3 rows, labels of 'cat' and 'dog', no truth)
    """

    def __init__(
        self,
        predictions: Any,
        y: Any = None,
        kind: str | None = None,
        classes: Sequence[Any] | Array | None = None,
        members: Sequence[str] | None = None,
        ids: Any = None,
        *,
        groups: Any = None,
        models: Sequence[Model] | None = None,
        threshold: Threshold | None = None,
        positive: Label | None = None,
        metric: Metric | None = None,
        varied: str | None = None,
        findings: Sequence[Finding] = (),
    ) -> None:
        check_predictions(predictions, "The predictions")
        found = frames.unpacked(predictions)
        predictions, ids = found.predictions, found.ids if ids is None else ids
        classes = found.classes if classes is None else classes
        self.members = _member_names(
            found.members if members is None else members, len(predictions)
        )
        self.predictions = _stacked(predictions, self.members)
        rows = self.predictions.shape[1]
        self.ids = np.arange(rows) if ids is None else _one_each(ids, rows, "ids")
        self.groups = None if groups is None else _one_each(groups, rows, "groups")
        y = y if ids is None else frames.by_id(y, self.ids, ids is found.ids)
        self.y = None if y is None else truth.checked_truth(frames.to_cpu(y), self.ids)
        self.models = models if models is None or isinstance(models, LazyModels) else tuple(models)
        if self.models is not None and len(self.models) != len(self.members):
            raise InputError("The models and members differ in number.", "Give one model a member.")

        survey = PredictionSummary(self.predictions, self.members, self.ids)
        has_classes = classes is not None or positive is not None
        self.kind, assumed = resolve_kind(survey, kind, self.y, has_classes)
        if self.kind != "values":
            truth.check_padding(
                self.y, self.predictions if self.kind == "labels" else None, classes
            )
        self.classes: tuple[Label, ...]
        if self.kind == "values":
            self.classes = ()
        elif classes is not None:
            self.classes = truth.check_classes(list(classes), self.predictions, self.kind)
        elif self.kind == "labels":
            self.classes = truth.label_classes(self.predictions, self.y)
        else:
            self.classes, order = truth.column_classes(self.predictions, self.y, positive)
            assumed += order

        self.target = None
        if self.y is not None:
            self.target = truth.encoded_truth(self.y, self.kind, self.classes)
        self._source = self._class_codes() if self.kind == "labels" else self.predictions
        self.decision_rule = DecisionRule(self.kind, self.classes, threshold, positive)
        self.metric = metric
        self.varied = varied
        self.findings = tuple(dict.fromkeys([*findings, *assumed]))

    @property
    def n_members(self) -> int:
        return len(self.members)

    @property
    def n_rows(self) -> int:
        return len(self.ids)

    @property
    def threshold(self) -> Threshold | None:
        return self.decision_rule.threshold

    @property
    def positive(self) -> Label | None:
        return self.decision_rule.positive

    @property
    def scoring(self) -> Scoring:
        return Scoring(self.threshold, self.positive, self.metric)

    @property
    def has_probabilities(self) -> bool:
        return self.kind not in ("labels", "values")

    @property
    def summary(self) -> str:
        """What the pool holds, as a phrase."""
        kind = {"multilabel": "multi-label scores", "values": "regression values"}.get(
            self.kind, self.kind
        )
        holds = f"{kind} of {format_list(self.classes)}" if self.classes else kind
        known = "no truth" if self.y is None else "with truth"
        return f"{self.n_members} members, {pluralise(self.n_rows, 'row')}, {holds}, {known}"

    def using(
        self,
        threshold: Threshold | None = None,
        positive: Label | None = None,
        metric: Metric | None = None,
    ) -> Pool:
        """The same predictions under another threshold, positive class or metric."""
        other = copy.copy(self)
        other.metric = self.metric if metric is None else metric
        other.decision_rule = DecisionRule(
            self.kind,
            self.classes,
            self.threshold if threshold is None else threshold,
            self.positive if positive is None else positive,
        )
        return other

    def only(self, members: Sequence[str]) -> Pool:
        """The pool of these members, in this order."""
        for name in members:
            check_choice("member", name, self.members)
        places, other = [*map(self.members.index, members)], copy.copy(self)
        other.members = _member_names(members, len(places))
        other.predictions = self.predictions[places]
        other._source = self._source[places] if self.kind == "labels" else other.predictions
        other.models = self.models and tuple(self.models[place] for place in places)
        return other

    def outputs(self, rows: slice | Array = slice(None), members: slice = slice(None)) -> Array:
        """Members x rows x columns of probabilities, one-hot labels or regression values.

        Every measure reads the pool in this one form. The result may be a read-only view.
        """
        block = np.asarray(self._source[members, rows])
        if self.kind == "labels":
            return np.asarray(block[..., None] == np.arange(len(self.classes)), dtype=float)
        block = block if block.dtype == np.float32 else block.astype(float, copy=False)
        if self.kind == "values":
            return block[..., None]
        if block.ndim == 2:
            first = np.zeros_like(block) if self.kind == "logits" else 1 - block
            block = np.stack([first, block], axis=2)
        if self.kind == "logits":
            block = np.exp(block - block.max(axis=2, keepdims=True))
            block /= block.sum(axis=2, keepdims=True)
        return block

    def blocks(
        self, rows: Array | None = None, *, in_pairs: bool = False
    ) -> Iterator[tuple[slice, Array]]:
        """``outputs`` a few rows at a time, each block with its place among ``rows``.

        With ``in_pairs`` the blocks are small enough to set every member against every other.
        """
        count = self.n_rows if rows is None else len(rows)
        width = max(1, len(self.classes)) * (1 + self.n_members // 16 if in_pairs else 1)
        for part in row_blocks(self.n_members, count, width):
            yield part, self.outputs(part if rows is None else rows[part])

    def decisions(self) -> Array:
        """The decision of every member for every row, in the smallest type that holds it."""
        if self.kind == "labels":
            return self._source
        small = np.min_scalar_type(len(self.classes))
        return np.concatenate(
            [self.decision_rule(b).astype(small) for _, b in self.blocks()], axis=1
        )

    def group_codes(self) -> Array | None:
        """Each row's group as a number, or None where rows are independent."""
        return None if self.groups is None else unique_labels(self.groups)[1]

    def save(self, path: Location, *, models: bool = True) -> None:
        """Write the pool to one file. Its models go with it unless ``models`` is false."""
        from seedwise.io.pools import STORED_FIELDS, write_pool

        fields = {name: getattr(self, name) for name in STORED_FIELDS}
        write_pool(path, fields | {"models": self.models if models else None})

    @staticmethod
    def load(path: Location) -> Pool:
        """Open a saved pool, or the pool of a run folder. No code in the file is run."""
        from seedwise.io.pools import read_pool

        return Pool(**read_pool(path))

    def __len__(self) -> int:
        return self.n_members

    def __repr__(self) -> str:
        return f"Pool({self.summary})"

    def _class_codes(self) -> Array:
        pairs = zip(self.members, self.predictions, strict=True)
        return np.stack([truth.class_codes(p, self.classes, f"Member {m!r}") for m, p in pairs])


def _member_names(members: Sequence[str] | None, count: int) -> tuple[str, ...]:
    names = tuple(f"member_{i}" for i in range(count)) if members is None else (*map(str, members),)
    if len(names) != count:
        raise InputError(f"There are {len(names)} names for {count} members.", "Name each one.")
    if count < 2:
        raise InputError(
            f"There is only one member, {names[0]!r}." if names else "There are no members.",
            "Stability is measured between runs: give the predictions of two or more.",
        )
    if count > MAX_MEMBERS:
        raise InputError(
            f"There are {count:,} members, and the limit is {MAX_MEMBERS:,}.",
            "Members come first and rows second: check the order of the axes.",
        )
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise InputError(f"Two members are named {repeated[0]!r}.", "Give each its own name.")
    return names


def _stacked(predictions: Any, members: Sequence[str]) -> Array:
    if any(map(is_masked, [predictions] if hasattr(predictions, "shape") else predictions)):
        raise InputError("Some predictions are masked.", "Drop those rows from every member.")
    if not hasattr(predictions, "shape"):
        for name, part in zip(members, predictions, strict=True):
            check_predictions(part, f"The predictions of {name!r}")
        try:
            parts = [np.asarray(frames.to_cpu(part)) for part in predictions]
        except ValueError as error:
            raise InputError(
                "A member's rows differ in length.", "Give each all classes."
            ) from error
        usual = Counter(part.shape for part in parts).most_common(1)[0][0]
        for name, part in zip(members, parts, strict=True):
            if part.shape != usual:
                raise InputError(
                    f"Member {name!r} has shape {part.shape}, but others have {usual}.",
                    "Every member must predict the same rows and classes.",
                )
        predictions = np.stack(parts)
    array: Array = np.asanyarray(frames.to_cpu(predictions))
    array = array[..., 0] if array.ndim == 3 and array.shape[2] == 1 else array
    if array.ndim not in (2, 3) or array.shape[1] < 2 or array.size == 0:
        raise InputError(
            f"The predictions have shape {array.shape}.",
            "Give members x rows x classes, or members x rows, with two rows or more.",
        )
    if array.dtype == object and all(isinstance(value, int | float) for value in array.flat):
        return np.array(array.tolist())
    return array


def _one_each(values: Any, rows: int, what: str) -> Array:
    array = np.asarray(values)
    if array.shape != (rows,):
        raise InputError(f"The {what} have shape {array.shape}.", f"Give {rows:,}, one a row.")
    return array if array.dtype.kind in "biufU" else np.array([str(v) for v in array])
