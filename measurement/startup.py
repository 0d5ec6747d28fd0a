"""Shortens the loading of large libraries, which is most of a small run."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def importing() -> Iterator[None]:
    """Modules last as long as the process, so the collector need never look through them."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
