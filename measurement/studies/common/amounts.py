"""A setting that is an amount, or a share of some baseline."""

from typing import Annotated

from pydantic import AfterValidator, BeforeValidator


def read_amount(text: str) -> tuple[float, bool]:
    """Its size, and whether that is a share."""
    is_share = text.endswith("%")
    try:
        size = float(text.removesuffix("%"))
    except ValueError:
        size = 0
    if not 0 < size < 1e100:
        raise ValueError("Write it as a share, such as 2%, or as a positive amount, such as 0.5.")
    return size / (100 if is_share else 1), is_share


Amount = Annotated[
    str, BeforeValidator(str), AfterValidator(lambda text: read_amount(text) and text)
]
