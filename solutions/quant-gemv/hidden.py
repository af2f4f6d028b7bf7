import numpy as np

from tilewise.authoring import Case, Mistake, bfloat16, choice, normal

WORDS = [0, 0xFFFFFFFF, 0x80000000, 0x0000000F, 0x76543210, 0xFEDCBA98]
CASES = [
    Case(
        "a single group",
        x=normal(64, dtype=bfloat16, shift=2),
        packed=choice(WORDS, 1, 8, dtype=np.uint32),
        scales=choice([0.5], 1, 1, dtype=bfloat16),
        biases=choice([-1], 1, 1, dtype=bfloat16),
    ),
    Case(
        "extreme words, and scales of either sign or none",
        x=choice([-(2**19), 0, 3, 2**19], 256, dtype=bfloat16),
        packed=choice(WORDS, 32, 32, dtype=np.uint32),
        scales=choice([-300, 0, 0.01], 32, 4, dtype=bfloat16),
        biases=choice([-2, 0, 1000], 32, 4, dtype=bfloat16),
    ),
    Case(
        "the smallest inputs allowed",
        x=choice([-(2**-29), 0, 2**-28], 256, dtype=bfloat16),
        packed=choice(WORDS, 32, 32, dtype=np.uint32),
        scales=choice([2**-29, 2**-25], 32, 4, dtype=bfloat16),
        biases=choice([0, -(2**-27)], 32, 4, dtype=bfloat16),
    ),
]

MISTAKES = [
    Mistake("leaves the place values in", "unshifted-levels", {"1 << (i % 4 * 4)": "1"}),
    Mistake(
        "shifts by bits",
        "short-shift",
        {"(place // 4 * 16)": "place", "15 << (place % 4 * 4)": "15", "1 << (i % 4 * 4)": "1"},
    ),
    Mistake("leaves out the biases", "no-bias", {"input_sum * bias[r]": "0"}),
    Mistake("scales the biases", "scaled-bias", {"* bias[r]": "* bias[r] * scale[r]"}),
    Mistake("undoes only part of the 2**-149", "no-levels", {"2.0**59": "1.0"}),
    Mistake("boosts x too little", "wrong-values", {"2.0**90, 2.0**59": "2.0**30, 2.0**119"}),
    Mistake("takes groups of 32", "wrong-group", {"run // 2]": "run]"}),
    Mistake("never clears the sums", "uninitialised", {"        T.clear(total)\n": ""}),
]
