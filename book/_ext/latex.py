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
LINE_CHARACTERS, PAGE_ROWS = 70, 38
STYLES = {"em_open": r"\emph{", "strong_open": r"\textbf{", "em_close": "}", "strong_close": "}"}


def booktabs(rows: list[list[str]], align: str, caption: str, label: str) -> str:
    """Write a table whose first row is its header, to fit the text of an A4 article.

    A wide one stacks the words of its header, and shrinks if it must. A long one runs over pages.
    """
    headings = {}
    if len(rows) > PAGE_ROWS:
        rows, align, headings = without_outer_labels(rows, align)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    crowded = sum(widths) + 3 * len(widths) > LINE_CHARACTERS
    names = (textwrap.wrap(name, 10 if crowded else 99, break_long_words=False) for name in rows[0])
    header = [
        stack(lines, side) if len(lines) > 1 else "".join(lines).translate(ESCAPES)
        for lines, side in zip(names, align, strict=True)
    ]
    # The braces keep a row that starts with [ or * from being read as an option of the line above.
    head, *body = (
        re.sub(r"^(?=[\[*])", "{}", " & ".join(cells)) + r" \\"
        for cells in [header, *([cell.translate(ESCAPES) for cell in row] for row in rows[1:])]
    )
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
        start += [title, r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"]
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


def stack(lines: list[str], side: str) -> str:
    """Set a header's lines one above another."""
    words = r"\\{}".join(line.translate(ESCAPES) for line in lines)
    return rf"\begin{{tabular}}[b]{{@{{}}{side}@{{}}}}{words}\end{{tabular}}"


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
