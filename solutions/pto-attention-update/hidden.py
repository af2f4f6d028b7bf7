import numpy as np

from tilewise.authoring import Case, Mistake, float32, normal

PART = normal(5, 16, 64)
TIED = np.full((5, 16), 7, float32)
LOW = normal(5, 16, shift=-500)
CASES = [
    Case("equal sums", a=PART, a_lse=TIED, b=PART, b_lse=TIED, tokens=5, blocks=4),
    Case("sums too small for exp", a=PART, a_lse=LOW, b=PART, b_lse=LOW, tokens=5, blocks=1),
]

MISTAKES = [
    Mistake(
        "does not shift",
        "unstable",
        {"pto.tile.max(a_weight, b_weight, top)": "pto.tile.expands(0.0, top)"},
    ),
    Mistake(
        "does not divide",
        "unnormalised",
        {f"pto.tile.div({part}_weight, total, {part}_weight)": "" for part in "ab"},
    ),
    Mistake("does not shift back", "still-shifted", {"pto.tile.add(total, top, total)": ""}),
    Mistake(
        "takes exp of a column", "layout", {"exp(a_weight, a_weight)": "exp(a_column, a_column)"}
    ),
    Mistake("reshapes without a layout", "misaligned", {', blayout="ColMajor"': ""}),
    Mistake("takes a token for one row", "race", {"[token * 16, 0]": "[token, 0]"}),
]
