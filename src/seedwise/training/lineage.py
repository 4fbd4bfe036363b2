"""Which rows of a table an earlier run has already met."""

import numpy as np

from seedwise.core.types import Array
from seedwise.io.runs import Run
from seedwise.io.sheet import Sheet
from seedwise.training.features import content_keys, feature_frame
from seedwise.training.hashing import row_hashes


def seen_by(run: Run, sheet: Sheet) -> tuple[Array, Array]:
    """The rows that it was trained on, and those that it held out.

    Rows are known by the run's id or group column, or else by their values in the run's own
    columns, so they are still known when the table has gained others.
    """
    contract = run.contract
    needed = [contract.key] if contract.key else contract.features
    if not all(map(sheet.match, needed)):
        return np.zeros(len(sheet), bool), np.zeros(len(sheet), bool)
    if contract.key:
        keys = row_hashes({"": sheet.text(sheet.find(contract.key))})
    else:
        keys = content_keys(feature_frame(sheet, contract.numeric, contract.text))
    return np.isin(keys, run.training_keys), np.isin(keys, run.holdout_keys)
