"""A table of estimates as LaTeX."""

import re
from collections.abc import Sequence

_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "\N{MINUS SIGN}": "$-$"}
    | {"[": "{[}", "]": "{]}", "*": "{*}"}  # At the start of a row these would be read by \\.
)


def escape(text: object) -> str:
    r"""Make any text print as itself, on one line.

    Examples
    --------
    >>> print(escape("R&D_share, 5%"))
    R\&D\_share, 5\%
    """
    return re.sub(r"[\s\x00-\x1f\x7f]+", " ", str(text)).translate(_ESCAPES)


def number(value: float, decimals: int) -> str:
    """Typeset a number, with a true minus sign. NaN is a dash."""
    return "--" if value != value else f"${value:z,.{decimals}f}$".replace(",", "{,}")


def table(rows: Sequence[Sequence[str]], notes: str, caption: str | None, label: str | None) -> str:
    """Lay out a header and rows of cells, which are LaTeX already, with the rules of booktabs."""
    if label is not None and not re.fullmatch(r"[\w:.-]+", label, re.ASCII):
        raise ValueError(f"label may hold only letters, digits and _ : . -, not {label!r}.")
    header, *body = (r"\raggedright " + " & ".join(cells) + r" \\" for cells in rows)
    lines = [r"\begin{table}", r"\centering\footnotesize\setlength{\tabcolsep}{3pt}"]
    if caption is not None or label is not None:
        lines.append(rf"\caption{{{escape(caption or '')}}}")
    if label is not None:
        lines.append(rf"\label{{{label}}}")
    columns = r"p{0.2\linewidth}" + "r" * (len(rows[0]) - 1)
    lines += [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", header, r"\midrule", *body]
    lines += [r"\bottomrule", r"\end{tabular}", rf"\par\smallskip {escape(notes)}"]
    return "\n".join([*lines, r"\end{table}", ""])
