"""Refuse a step that cannot fit in memory, before it is begun."""

import psutil

from seedwise.core.errors import InputError


def check_memory(needed: float, step: str, remedy: str) -> None:
    """``needed`` is an estimate in bytes, and ``step`` starts a sentence."""
    if needed > (total := psutil.virtual_memory().total):
        cause = (
            f"{step} needs about {needed / 1e9:,.0f} GB, and this machine has {total / 1e9:.0f}."
        )
        raise InputError(cause, remedy)
