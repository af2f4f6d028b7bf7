import numpy as np

from tilewise.authoring import Case, Mistake, bfloat16, float16, float32
from tilewise.grading.moe.authoring import InEngine, any_seed

LAYOUT = {
    "b": ((6, 5), bfloat16),
    "a": ((2, 3, 4), np.dtype("uint32")),
    "c": ((7,), float16),
    "d": ((16, 16), float32),
}


def shuffled(rows):
    def make(rng):
        steps = [(step, row) for step in ("keep", "select", "fill") for row in range(rows)]
        for row in rng.integers(rows, size=25).tolist():
            step = str(rng.choice(["fill", "write", "write transposed"]))
            steps += [("select", row), (step, row), ("look", row)]
        return steps + [("look again", row) for row in range(rows)]

    return make


CASES = [
    Case("a single row", layout=LAYOUT, rows=1, steps=shuffled(1), seed=any_seed),
    Case(
        "readers and writers in any order", layout=LAYOUT, rows=7, steps=shuffled(7), seed=any_seed
    ),
    InEngine("another model in the engine", rows=[2, 13], prefetch="pages"),
]

COPY = "buffer[:] = bytes(memoryview(tensors[name]))"
SCATTER = "self.weights[name][row] = tensors[name]\n            mx.eval(self.weights)"
FRESH = "self.memory = [memoryview(a).cast('B') for a in self.weights.values()]\n        sizes ="
ROW_VIEWS = "[memoryview(a[row]).cast('B') for a in self.weights.values()]"
MISTAKES = [
    Mistake("assigns to the arrays", "pool-moved", {COPY: SCATTER}),
    Mistake("assigns, and takes fresh views", "pool-moved", {COPY: SCATTER, "sizes =": FRESH}),
    Mistake("views a copy", "wrong-bytes", {"memoryview(array)": "memoryview(bytearray(array))"}),
    Mistake(
        "views array[row]",
        "wrong-bytes",
        {"sizes =": f"return {ROW_VIEWS}\n        sizes ="},
    ),
    Mistake("counts elements", "wrong-buffers", {"// self.rows": "// self.rows // 4"}),
    Mistake(
        "selects by copying",
        "copies-rows",
        {
            "return self.weights, mx.array(rows, mx.uint32)": (
                "picked = {n: a[mx.array(rows)] for n, a in self.weights.items()}\n"
                "        mx.eval(picked)\n        return picked, mx.arange(len(rows))"
            )
        },
    ),
    Mistake(
        "assumes contiguous tensors",
        "not-contiguous",
        {"bytes(memoryview(tensors[name]))": "memoryview(tensors[name]).cast('B')"},
    ),
    Mistake("trusts the tensors' order", "unlike-buffers", {"zip(self.weights,": "zip(tensors,"}),
    Mistake("only names the bytes", "wrong-bytes", {"buffer[:] =": "buffer ="}),
    Mistake(
        "indexes a view by row",
        "view-with-axes",
        {"sizes =": "return [memoryview(a)[row] for a in self.weights.values()]\n        sizes ="},
    ),
]
