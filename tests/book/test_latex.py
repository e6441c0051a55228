from book._ext.latex import booktabs, prose


def test_cells_stay_text_between_the_rules():
    rows = [["a_b", "R&D"], [r"\input{x}", "5%"], ["[0, 1]", "\N{MINUS SIGN}2"]]
    lines = booktabs(rows, "lr", "Rates.", "tab-x").splitlines()
    assert lines[lines.index(r"\begin{tabular}{lr}") + 1 : -2] == [
        r"\toprule a\_b & R\&D \\ \midrule",
        r"\textbackslash{}input\{x\} & 5\% \\",
        r"{}[0, 1] & $-$2 \\",
        r"\bottomrule",
    ]


def test_a_caption_keeps_its_mathematics_code_and_emphasis():
    assert prose("The *95%* range of $x_j$,\nby `n_rows`.") == (
        r"The \emph{95\%} range of $x_j$, by \texttt{n\_rows}."
    )
