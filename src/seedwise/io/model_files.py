"""Recognise a booster's model file by its first bytes, without loading any library."""

import re
from pathlib import Path

from seedwise.io.opening import reading

_BEGINNINGS = {
    "lightgbm": rb"(\xef\xbb\xbf)?tree\r?\nversion=",
    "xgboost": rb'\s*\{(\s*"learner"\s*:|L\0{7}\x07learner)',
    "catboost": rb"CBM1",
}
_HEAD_BYTES = 64


def model_format(path: Path) -> str | None:
    """The library that wrote a model file, or None for any other path."""
    if not path.is_file():
        return None
    with reading(path, "a model"), path.open("rb") as stream:
        head = stream.read(_HEAD_BYTES)
    return next((name for name, start in _BEGINNINGS.items() if re.match(start, head)), None)
