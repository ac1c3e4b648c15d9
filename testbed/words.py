"""Lists of names, for messages."""

from collections.abc import Iterable


def listed(names: Iterable[str], most: int = 6) -> str:
    """Such as "a, b and c", each name once, or "a, b and 7 more" if there are over `most`."""
    shown = list(dict.fromkeys(names))
    if len(shown) > most:
        shown[most:] = [f"{len(shown) - most} more"]
    return " and ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))
