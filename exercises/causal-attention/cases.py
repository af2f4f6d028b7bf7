import runpy
from types import SimpleNamespace

import numpy as np

from tilewise.authoring import Suspect
from tilewise.catalog import CONTENT

attention = SimpleNamespace(**runpy.run_path(str(CONTENT / "exercises/_attention/shared.py")))


def causal(q):
    return np.tri(q.shape[1], dtype=bool)


def oracle(q, k, v, QUERIES, KEYS):
    return attention.expected(q, k, v, causal(q))


SHORT, NARROW = (2, 128, 128, 64), {"QUERIES": 64, "KEYS": 32}
CASES = [
    attention.case("two heads, in whole tiles", SHORT, **NARROW),
    attention.case("hidden keys with far higher scores", SHORT, level=-190, rise=380, **NARROW),
    attention.case("a ragged sequence of five tiles", (1, 300, 300, 64), QUERIES=64, KEYS=64),
    attention.case("far less than a tile", (2, 3, 3, 128), QUERIES=64, KEYS=128),
]


def seeing(rule):
    """Attention under another rule for which query `i` sees which key `j`."""

    def outputs(q, k, v, QUERIES, KEYS):
        i, j = np.indices((q.shape[1], q.shape[1]))
        visible = rule(i, j, QUERIES, KEYS)
        if q.shape[1] <= QUERIES and np.all(visible):
            return None  # within one block, several mistakes give this result
        return attention.attend(q, k, v, visible)

    return outputs


MASK = r"if_then_else"
SUSPECTS = [
    Suspect(
        "not-causal",
        seeing(lambda i, j, queries, keys: True),
        "Every query sees every key.",
        "Give a score of -inf to each key that comes after its query.",
        line=r"reduce_max",
    ),
    Suspect(
        "unmasked-diagonal",
        seeing(lambda i, j, queries, keys: j // queries <= i // queries),
        "Queries see the later keys of their own block.",
        "Stopping the loop hides whole tiles. Those that the diagonal crosses need a mask as well.",
        line=r"reduce_max",
    ),
    Suspect(
        "hidden-self",
        seeing(lambda i, j, queries, keys: j < i),
        "No query sees its own key. The first then sees nothing, and its result is NaN.",
        "A key is visible when its place is less than or equal to the query's.",
        line=MASK,
    ),
    Suspect(
        "mask-within-tile",
        seeing(
            lambda i, j, queries, keys: (j % keys <= i % queries) & (j // queries <= i // queries)
        ),
        "The mask compares places within the tile, so it cuts a triangle out of every tile.",
        "Add each tile's corner, to compare the key's and the query's places in the sequence.",
        line=MASK,
    ),
    Suspect(
        "stops-early",
        seeing(lambda i, j, queries, keys: (j <= i) & (j // keys <= i // queries)),
        "Block `b` takes `b + 1` tiles of keys, too few when `KEYS` is less than `QUERIES`.",
        "Count the keys that the block's last query sees, and then the tiles that hold them.",
        line=r"T\.(serial|Pipelined)",
    ),
    *attention.formula_suspects(causal),
    *attention.rescaling_suspects(32, causal),
]
