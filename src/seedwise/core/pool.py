"""Several models' predictions for the same rows."""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from seedwise.core import frames, truth
from seedwise.core.decisions import DecisionRule, Scoring, Threshold
from seedwise.core.errors import InputError, check_choice
from seedwise.core.inputs import check_predictions
from seedwise.core.kinds import PredictionSummary, resolve_kind, row_blocks
from seedwise.core.labels import is_masked, unique_labels
from seedwise.core.lazy_models import LazyModels
from seedwise.core.results import Finding
from seedwise.core.types import Array, Kind, Label, Location, Metric, Model
from seedwise.display.text import format_list, pluralise

MAX_MEMBERS = 2000


class Pool:
    """The predictions of several members for the same rows, with the truth if it is known.

    A member is one trained model. Every analysis takes a pool, which ``train`` makes by fitting
    models, and ``read`` makes from files.

    Args:
        predictions: Members x rows x classes, or members x rows. An array is not copied, so it
            can be memory-mapped. Two-class scores may be given for the second class alone. A data
            frame has one column for each member. A list of pandas objects is joined by index and
            by column.
        y: The true label or value of each row, or one column of 0 and 1 for each class. A class
            label of -100 is refused as padding, unless ``classes`` names it.
        kind: ``"probabilities"``, ``"logits"``, ``"labels"``, ``"multilabel"`` or ``"values"``
            (regression). By default it is inferred, unless that is ambiguous.
        classes: The label of each column. By default, the column names of data frames, or else
            the true labels in sorted order.
        members: A name for each member. By default, ``member_0``, ``member_1`` and so on.
        ids: A name for each row. By default, the pandas index or the row's position.
        groups: A group for each row. Rows that share a group count as one in every interval and
            test.
        models: The fitted model behind each member.
        threshold: The score from which a row is positive, or one for each label of multi-label
            scores. It is the default for every analysis of this pool.
        positive: The positive class. Of two classes, by default the one that sorts last.
        metric: The default metric for every analysis of this pool: a scikit-learn scorer, its
            name, or a function of the true and the predicted values.
        varied: What differs between the members, if that is known, as ``train`` names it.
        findings: Findings that every analysis of this pool will include.

    Attributes:
        predictions: The predictions as one array, with the members first.
        y: The truth as an array in the order of the rows, or None.
        kind: The kind, as given or inferred.
        classes: The label of each column. Empty for regression.
        members: The name of each member.
        ids: The name of each row.
        groups: The group of each row, or None.
        models: The fitted model behind each member, or None.
        metric: The default metric, or None.
        varied: What differs between the members, or None.
        findings: The findings that were given, and any about what had to be inferred.
        target: The truth encoded as class indices, multi-label booleans or floats, or None.
        decision_rule: The rule that turns ``outputs()`` into decisions.

    Raises:
        InputError: If there are under 2 or over 2,000 members, a value is missing or infinite, the
            kind is ambiguous, or the arguments do not match in shape or in their labels.

    Examples:
        >>> Pool([["cat", "dog", "dog"], ["cat", "cat", "dog"]])
        Pool(2 members, 3 rows, labels of 'cat' and 'dog', no truth)
    """

    def __init__(
        self,
        predictions: ArrayLike | Sequence[ArrayLike],
        y: ArrayLike | None = None,
        kind: Kind | None = None,
        classes: Sequence[Label] | Array | None = None,
        members: Sequence[str] | None = None,
        ids: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        models: Sequence[object] | None = None,
        threshold: Threshold | None = None,
        positive: Label | None = None,
        metric: Metric | None = None,
        varied: str | None = None,
        findings: Sequence[Finding] = (),
    ) -> None:
        check_predictions(predictions, "The predictions")
        named = frames.unpack_predictions(predictions)
        ids = named.ids if ids is None else ids
        classes = named.classes if classes is None else classes
        members = named.members if members is None else members
        self.members = _member_names(members, len(named.predictions))
        self.predictions = _stack_members(named.predictions, self.members)
        rows = self.predictions.shape[1]
        self.ids = np.arange(rows) if ids is None else _one_per_row(ids, rows, "ids")
        self.groups = None if groups is None else _one_per_row(groups, rows, "groups")
        y = y if ids is None else frames.align_by_id(y, self.ids, ids is named.ids)
        self.y = None if y is None else truth.validate_truth(frames.to_cpu(y), self.ids)
        self.models: Sequence[Model] | None = (
            models if models is None or isinstance(models, LazyModels) else tuple(models)
        )
        if self.models is not None and len(self.models) != len(self.members):
            raise InputError("The models and members differ in number.", "Give one model for each.")

        summary = PredictionSummary(self.predictions, self.members, self.ids)
        has_classes = classes is not None or positive is not None
        self.kind, assumptions = resolve_kind(summary, kind, self.y, has_classes)
        if self.kind != "values":
            predicted_labels = self.predictions if self.kind == "labels" else None
            truth.check_padding(self.y, predicted_labels, classes)
        self.classes: tuple[Label, ...]
        if self.kind == "values":
            self.classes = ()
        elif classes is not None:
            self.classes = truth.check_classes(list(classes), self.predictions, self.kind)
        elif self.kind == "labels":
            self.classes = truth.label_classes(self.predictions, self.y)
        else:
            self.classes, class_order = truth.column_classes(self.predictions, self.y, positive)
            assumptions += class_order

        self.target = None
        if self.y is not None:
            self.target = truth.encode_truth(self.y, self.kind, self.classes)
        self._source = self._class_codes() if self.kind == "labels" else self.predictions
        self.decision_rule = DecisionRule(self.kind, self.classes, threshold, positive)
        self.metric = metric
        self.varied = varied
        self.findings = tuple(dict.fromkeys([*findings, *assumptions]))

    @property
    def n_members(self) -> int:
        """The number of members."""
        return len(self.members)

    @property
    def n_rows(self) -> int:
        """The number of rows."""
        return len(self.ids)

    @property
    def threshold(self) -> Threshold | None:
        """The decision threshold, if one was given."""
        return self.decision_rule.threshold

    @property
    def positive(self) -> Label | None:
        """The positive class, if one was given."""
        return self.decision_rule.positive

    @property
    def scoring(self) -> Scoring:
        """The threshold, the positive class and the metric as one value."""
        return Scoring(self.threshold, self.positive, self.metric)

    @property
    def has_probabilities(self) -> bool:
        """Whether ``outputs()`` gives probabilities, rather than one-hot labels or values."""
        return self.kind not in ("labels", "values")

    @property
    def summary(self) -> str:
        """What the pool holds, as a phrase."""
        phrases = {"multilabel": "multi-label scores", "values": "regression values"}
        kind = phrases.get(self.kind, self.kind)
        holds = f"{kind} of {format_list(self.classes)}" if self.classes else kind
        known = "no truth" if self.y is None else "with truth"
        return f"{self.n_members} members, {pluralise(self.n_rows, 'row')}, {holds}, {known}"

    def using(
        self,
        threshold: Threshold | None = None,
        positive: Label | None = None,
        metric: Metric | None = None,
    ) -> Pool:
        """Change the threshold, the positive class or the metric. None keeps the current one.

        Args:
            threshold: The score from which a row is positive, or one for each label of
                multi-label scores.
            positive: The positive class.
            metric: A scikit-learn scorer, its name, or a function of the true and the predicted
                values.

        Returns:
            A new pool that shares this one's predictions.

        Raises:
            InputError: If the threshold or the positive class does not suit the predictions.

        Examples:
            >>> pool = Pool([[0.2, 0.4], [0.1, 0.7]], y=[0, 1])
            >>> pool.using(threshold=0.3).decisions().tolist()
            [[0, 1], [0, 1]]
        """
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
        """Keep only some of the members.

        Args:
            members: The names of two or more members.

        Returns:
            A new pool with these members, in this order.

        Raises:
            InputError: If a name is unknown or repeated, or there are fewer than two.

        Examples:
            >>> Pool([[0, 1], [1, 1], [0, 0]], members=["a", "b", "c"]).only(["c", "a"]).members
            ('c', 'a')
        """
        for name in members:
            check_choice("member", name, self.members)
        positions, other = [*map(self.members.index, members)], copy.copy(self)
        other.members = _member_names(members, len(positions))
        other.predictions = self.predictions[positions]
        other._source = self._source[positions] if self.kind == "labels" else other.predictions
        other.models = self.models and tuple(self.models[position] for position in positions)
        return other

    def outputs(self, rows: slice | Array = slice(None), members: slice = slice(None)) -> Array:
        """Get the predictions in the one form in which every measure reads them.

        Args:
            rows: The rows to include, as a slice or an array of positions.
            members: The members to include.

        Returns:
            Members x rows x columns of probabilities, one-hot labels or regression values. It may
            be a read-only view.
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
        """Iterate over ``outputs()`` in blocks of rows, so that little is in memory at once.

        Args:
            rows: The positions of the rows to include. By default, all rows.
            in_pairs: Whether to make the blocks small enough to compare every pair of members.

        Yields:
            The block's slice of ``rows``, and its outputs.
        """
        count = self.n_rows if rows is None else len(rows)
        width = max(1, len(self.classes)) * (1 + self.n_members // 16 if in_pairs else 1)
        for part in row_blocks(self.n_members, count, width):
            yield part, self.outputs(part if rows is None else rows[part])

    def decisions(self) -> Array:
        """Apply the decision rule to every member and row.

        Returns:
            Members x rows of indices into ``classes``, in the smallest integer type that holds
            them. Multi-label scores give 0 or 1 for each label, and regression values give 0 or 1
            at the threshold.
        """
        if self.kind == "labels":
            return self._source
        dtype = np.min_scalar_type(len(self.classes))
        parts = [self.decision_rule(block).astype(dtype) for _, block in self.blocks()]
        return np.concatenate(parts, axis=1)

    def group_codes(self) -> Array | None:
        """Each row's group as a number, or None where rows are independent."""
        return None if self.groups is None else unique_labels(self.groups)[1]

    def save(self, path: Location, *, models: bool = True) -> None:
        """Write the pool to one npz file.

        Args:
            path: The file to write. An existing file is replaced once the new one is complete.
            models: Whether to store the fitted models too, if the pool has them.

        Raises:
            InputError: If the metric is not a name, or a model holds a type that could not be
                loaded again without running code.
            OSError: If the file cannot be written.
        """
        from seedwise.io.pools import STORED_FIELDS, write_pool

        fields = {name: getattr(self, name) for name in STORED_FIELDS}
        write_pool(path, fields | {"models": self.models if models else None})

    @staticmethod
    def load(path: Location) -> Pool:
        """Load a saved pool. No code in the file is run.

        Args:
            path: A file that ``save`` wrote, or a run folder of ``seedwise fit``.

        Returns:
            The pool, with its models if they were stored.

        Raises:
            InputError: If the file is missing or damaged, has a newer format, or holds a model of
                a type that is not trusted.
        """
        from seedwise.io.pools import read_pool

        return Pool(**read_pool(path))

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Migrate a pool that version 0.1.0 pickled."""
        vars(self).update({"decision_rule": state.pop("decider", None)} | state)

    def __len__(self) -> int:
        return self.n_members

    def __repr__(self) -> str:
        return f"Pool({self.summary})"

    def _class_codes(self) -> Array:
        pairs = zip(self.members, self.predictions, strict=True)
        return np.stack([truth.class_codes(p, self.classes, f"Member {m!r}") for m, p in pairs])


def _member_names(members: Sequence[str] | None, count: int) -> tuple[str, ...]:
    names = tuple(map(str, [f"member_{i}" for i in range(count)] if members is None else members))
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


def _stack_members(predictions: Any, members: Sequence[str]) -> Array:
    if any(map(is_masked, [predictions] if hasattr(predictions, "shape") else predictions)):
        raise InputError("Some predictions are masked.", "Drop those rows from every member.")
    if not hasattr(predictions, "shape"):
        for name, part in zip(members, predictions, strict=True):
            check_predictions(part, f"The predictions of {name!r}")
        try:
            parts = [np.asarray(frames.to_cpu(part)) for part in predictions]
        except ValueError as error:
            remedy = "Give every row a score for each class."
            raise InputError("A member's rows differ in length.", remedy) from error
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


def _one_per_row(values: Any, rows: int, what: str) -> Array:
    array = np.asarray(values)
    if array.shape != (rows,):
        raise InputError(f"The {what} have shape {array.shape}.", f"Give {rows:,}, one per row.")
    return array if array.dtype.kind in "biufU" else np.array([str(v) for v in array])
