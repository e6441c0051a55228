"""Write a table as LaTeX, for a reader to paste into a paper."""

import re
import textwrap

from markdown_it import MarkdownIt
from mdit_py_plugins.dollarmath import dollarmath_plugin

from book._ext.markup import ROLE

ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"${character}$" for character in "<>|"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "\N{MINUS SIGN}": "$-$",
        "\N{EN DASH}": "--",
        "≤": r"$\le$",
        "≥": r"$\ge$",
        "≈": r"$\approx$",
        "→": r"$\to$",
    }
)
LINE_CHARACTERS, CELL_CHARACTERS, PAGE_ROWS = 70, 28, 38
STYLES = {"em_open": r"\emph{", "strong_open": r"\textbf{", "em_close": "}", "strong_close": "}"}


def booktabs(rows: list[list[str]], align: str, caption: str, label: str) -> str:
    """Write a table whose first row is its header, to fit the text of an A4 article.

    A wide one stacks the words of its header, a very wide one breaks its cells too, and either
    shrinks if it must. A long one runs over pages.
    """
    headings = {}
    if len(rows) > PAGE_ROWS:
        rows, align, headings = without_outer_labels(rows, align)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    fullness = (sum(widths) + 3 * len(widths)) / LINE_CHARACTERS
    crowded, packed = fullness > 1, fullness > 1.6 and len(rows) <= PAGE_ROWS
    names = (textwrap.wrap(name, 10 if crowded else 99, break_long_words=False) for name in rows[0])
    table = [[stack(lines, side, "b") for lines, side in zip(names, align, strict=True)]]
    for row in rows[1:]:
        cells = (broken(cell) if packed else [cell] for cell in row)
        table.append([stack(lines, side, "t") for lines, side in zip(cells, align, strict=True)])
    # The braces keep a row that starts with [ or * from being read as an option of the line above.
    head, *body = (re.sub(r"^(?=[\[*])", "{}", " & ".join(row)) + r" \\" for row in table)
    for at, words in headings.items():
        line = rf"\addlinespace\multicolumn{{{len(align)}}}{{l}}{{\emph{{{words}}}}} \\*"
        body[at] = f"{line}\n{body[at]}"
    title = rf"\caption{{{prose(caption)}}}\label{{{label}}}"
    head = rf"\toprule {head} \midrule"
    if len(rows) > PAGE_ROWS:
        start = [r"\begingroup\scriptsize\setlength{\tabcolsep}{2pt}"]
        start += [rf"\begin{{longtable}}{{{align}}}", title + r" \\", head]
        start += [r"\endfirsthead", head, r"\endhead"]
        end = [r"\end{longtable}", r"\endgroup"]
    else:
        start = [r"\begin{table}", r"\centering" + r"\small\setlength{\tabcolsep}{3pt}" * crowded]
        start += [title + r"\smallskip"]
        start += [r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"]
        start += [rf"\begin{{tabular}}{{{align}}}", head]
        end = [r"\end{tabular}}", r"\end{table}"]
    needs = r"% Needs \usepackage{booktabs,graphicx,longtable}"
    return "\n".join([needs, *start, *body, r"\bottomrule", *end]) + "\n"


def without_outer_labels(rows: list[list[str]], align: str) -> tuple[list, str, dict[int, str]]:
    """Narrow a table to two columns of labels. Those before become headings, by row of the body."""
    outer = max(len(align) - len(align.lstrip("l")) - 2, 0)
    headings, labels = {}, [""] * outer
    for at, row in enumerate(rows[1:]):
        if any(row[:outer]):
            labels = [new or old for new, old in zip(row, labels, strict=False)]
            headings[at] = ", ".join(labels).translate(ESCAPES)
    return [row[outer:] for row in rows], align[outer:], headings


def broken(cell: str) -> list[str]:
    """Break a cell before its bracket, and wherever else it is too long."""
    parts = re.split(r" (?=\()", cell)
    return [line for part in parts for line in textwrap.wrap(part, CELL_CHARACTERS)]


def stack(lines: list[str], side: str, level: str) -> str:
    """Set a cell's lines one above another, level with its neighbours at the ``t`` or ``b``."""
    words = r"\\{}".join(line.translate(ESCAPES) for line in lines)
    column = rf"\begin{{tabular}}[{level}]{{@{{}}{side}@{{}}}}{words}\end{{tabular}}"
    return column if len(lines) > 1 else words


def prose(markdown: str) -> str:
    """Translate a caption: its mathematics, code and emphasis. A link becomes its label."""
    text = ROLE.sub(r"`\2`", " ".join(markdown.split()))
    parts = []
    for token in MarkdownIt().use(dollarmath_plugin).parseInline(text)[0].children:
        if token.type == "math_inline":
            parts.append(f"${token.content}$")
        elif token.type == "code_inline":
            parts.append(rf"\texttt{{{token.content.translate(ESCAPES)}}}")
        else:
            parts.append(STYLES.get(token.type, token.content.translate(ESCAPES)))
    return "".join(parts)
