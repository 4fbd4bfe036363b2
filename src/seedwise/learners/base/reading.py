"""Run the step that reads a table's text, looking each distinct cell up only once."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer

from seedwise.core.types import Array, Model

NUMBERS, TEXT, TEXT_WITH_NA = "read_numbers", "read_text", "read_text_with_na"
"""The names of that step's parts. Each part turns every cell into a number, whatever its row."""


def is_reader(step: Model, X: Any) -> bool:
    """Whether a step is the one that ``seedwise fit`` puts first, and these rows are a frame."""
    is_fitted = type(step) is ColumnTransformer and hasattr(step, "transformers_")
    return is_fitted and isinstance(X, pd.DataFrame) and step.transformers_[0][0] == NUMBERS


def read_quickly(reader: ColumnTransformer, X: pd.DataFrame) -> Array:
    """What ``reader.transform`` gives, but each distinct cell of text is looked up only once."""
    columns = [X[reader.transformers[0][2]].to_numpy(float)]
    for part, _, names in reader.transformers[1:]:
        codes, cells = zip(*(pd.factorize(X[n], use_na_sentinel=False) for n in names), strict=True)
        longest = max(map(len, cells))
        distinct = {
            n: np.resize(own.to_numpy(), longest) for n, own in zip(names, cells, strict=True)
        }
        found = reader.named_transformers_[part].transform(pd.DataFrame(distinct))
        columns += [found[own, place] for place, own in enumerate(codes)]
    return np.column_stack(columns)
