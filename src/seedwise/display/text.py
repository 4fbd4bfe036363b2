"""Format numbers and lists for use in a sentence. Numbers are rounded only for display."""

from collections.abc import Collection
from itertools import islice


def format_list(items: Collection[object], limit: int = 5) -> str:
    """Join items with commas and "and", and count those beyond the limit.

    >>> format_list(["a", "b", "c"]), format_list(range(9), limit=2)
    ("'a', 'b' and 'c'", '0, 1 and 7 more')
    """
    words = [
        repr(str(item)) if isinstance(item, str) else str(item) for item in islice(items, limit)
    ]
    if len(items) > limit:
        words.append(f"{len(items) - limit:,} more")
    return join_words(words)


def join_words(words: list[str], conjunction: str = "and") -> str:
    return f" {conjunction} ".join([", ".join(words[:-1]), words[-1]] if len(words) > 1 else words)


def pluralise(n: int, noun: str) -> str:
    """Write a count with its noun in the singular or the plural.

    >>> pluralise(1, "row"), pluralise(1200, "row"), pluralise(2, "class")
    ('1 row', '1,200 rows', '2 classes')
    """
    ending = "" if n == 1 else "es" if noun.endswith("s") else "s"
    return f"{n:,} {noun}{ending}"


def percent(fraction: float) -> str:
    """Format a fraction with two significant digits, so that a small one never reads as zero.

    >>> percent(0.317), percent(0.0512), percent(0.00004), percent(0)
    ('32%', '5.1%', '0.004%', '0%')
    """
    if 0 < abs(fraction) < 1e-5:
        return "under 0.001%"
    return f"{fraction:.0%}" if abs(fraction) >= 0.1 else f"{round(100 * fraction, 6):.2g}%"


def number(value: float) -> str:
    """Format a number with four significant digits, or in full if it is large.

    >>> number(0.51234), number(48213.7)
    ('0.5123', '48,214')
    """
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"


def humanise(name: str) -> str:
    return name.replace("_", " ")
