"""Derive seeds, and run code that draws from the global generators repeatably."""

import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from numbers import Integral

import numpy as np
from joblib import parallel_config
from threadpoolctl import ThreadpoolController

from seedwise.core.errors import InputError


def check_seed(seed: int) -> None:
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"The seed is {seed!r}.", "Give a whole number of 0 or more.")


def derive_seed(*entropy: int) -> int:
    """A seed below 2**31, which every library takes."""
    return int(np.random.SeedSequence(entropy).generate_state(1)[0] >> 1)


@contextmanager
def isolate(seed: int, threads: int = 1) -> Iterator[None]:
    """Run models' own code the same way in any process, and keep their joblib calls in it."""
    limit = _thread_pools(len(sys.modules)).limit(limits=threads)
    with limit, parallel_config("threading", n_jobs=1), global_seed(seed):
        yield


@lru_cache(maxsize=1)
def _thread_pools(modules_loaded: int) -> ThreadpoolController:
    """Finding them takes milliseconds, so it is repeated only once another module is loaded."""
    return ThreadpoolController()


@contextmanager
def global_seed(seed: int) -> Iterator[None]:
    """Seed the global generators for code that draws from them, then put them back."""
    check_seed(seed)
    numpy_state, python_state = np.random.get_state(), random.getstate()
    np.random.seed(seed)
    random.seed(seed)
    try:
        yield
    finally:
        np.random.set_state(numpy_state)
        random.setstate(python_state)
