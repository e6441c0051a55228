"""Format numbers and names for a sentence."""

from fairtwin._core.types import Label


def percent(share: float) -> str:
    """Format a share as a whole percentage, but never round it to 0% or to 100%.

    Examples
    --------
    >>> percent(0.312), percent(0.003), percent(0.0)
    ('31%', 'under 1%', '0%')
    """
    if 0 < share < 0.005:
        return "under 1%"
    return "over 99%" if 0.995 <= share < 1 else f"{share:.0%}"


def number(value: float, sign: str = "", beside: float = 0.0) -> str:
    """Format a number, with fewer decimals if it, or the number ``beside`` it, is large."""
    size = max(abs(value), abs(beside))
    text = f"{value:{sign}z,.{3 if size < 10 else 1 if size < 1000 else 0}f}"
    return text.replace("-", "\N{MINUS SIGN}")


def quoted(label: Label) -> str:
    """Set a column's name, or a label, in quotation marks."""
    return f"\N{LEFT DOUBLE QUOTATION MARK}{label}\N{RIGHT DOUBLE QUOTATION MARK}"
