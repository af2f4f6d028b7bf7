import numpy as np

from tilewise.authoring import Case, bfloat16, float32
from tilewise.grading.moe.authoring import InEngine, any_seed

ASSIGNMENT = r"(array|weights\[\w+\])(\[[^:\]]*\]|\[\w+ *:.*\])? *=[^=]|\.at\["


def perform(pool_type, layout, rows, steps, fetch, report):
    """Runs in the answer's process."""
    import mlx.core as mx

    pool, kept, selected, pending = pool_type(layout, rows), {}, {}, []
    for step, row in steps:
        if step == "keep":
            kept[row] = pool.buffers(row)
            report([len(v) * (type(v) is memoryview and not v.readonly) for v in kept[row]], {})
        elif step == "fill":
            for view, tensor in zip(kept[row], fetch(row).values(), strict=True):
                view[:] = bytes(memoryview(tensor))
        elif step == "write":
            pool.write(row, fetch(row))
        elif step == "write transposed":
            pool.write(row, {name: mx.contiguous(t.T).T for name, t in fetch(row).items()})
        elif step == "write backwards":
            pool.write(row, dict(reversed(fetch(row).items())))
        elif step == "select":
            weights, slots = pool.select([(row + 1) % rows, row])
            selected[row] = dict(weights), slots[1]
            pending.append([array[slots] for array in weights.values()])
        else:
            weights, slots = pool.select([(row + 1) % rows, row])
            weights, slot = selected[row] if step == "look again" else (weights, slots[1])
            report([], {name: array[slot] for name, array in weights.items()})
    return True


def diagnosis(before, step):
    """From the steps that led up to a wrong row."""
    if step == "look again":
        advice = "Keep the bytes in the MLX arrays themselves, and return those."
        return (
            "copies-rows",
            "`select` gave a copy, which misses later writes.",
            advice,
            "def select",
        )
    if before[-1] == "fill" and "write" in before and "select" in before:
        return (
            "pool-moved",
            "The pool moved. `write` ran while a graph was pending, and the buffers that a reader "
            "had kept now point at memory that the pool has left.",
            "No MLX operation may assign to the pool's arrays. Copy bytes into them instead.",
            ASSIGNMENT,
        )
    if before[-1] == "fill":
        advice = "Slice a view of the whole array. `array[row]` is a copy, and so is `bytearray`."
        return "wrong-bytes", "What was put in `buffers` is not in that row.", advice, "def buffers"
    advice = "Put each tensor's bytes, in row order, in the buffer for the same name."
    return "wrong-bytes", "The row is not what `write` was given.", advice, "def write"


def play(answer, layout, rows, steps, seed):
    """A row gets new random contents at every "fill" or "write"."""
    rng, truth = np.random.default_rng(seed), {}
    sizes = [int(np.prod(shape)) * dtype.itemsize for shape, dtype in layout.values()]
    reporting = (n for n, (step, _) in enumerate(steps) if step in ("keep", "look", "look again"))

    def fetch(row: int):
        truth[row] = {n: rng.uniform(1, 999, shape).astype(t) for n, (shape, t) in layout.items()}
        return truth[row]

    def report(lengths: list[int], seen: dict[str, np.ndarray]):
        number = next(reporting)
        step, row = steps[number]
        if step == "keep":
            message = f"`buffers({row})` should be writable memoryviews of lengths {sizes}."
            advice = (
                'Cast each array\'s memoryview with `.cast("B")`, and slice it in bytes: an '
                "array's `nbytes` counts those, and its `size` counts elements."
            )
            answer.require(lengths == sizes, "wrong-buffers", message, advice, "def buffers")
        elif any(n not in seen or seen[n].tobytes() != t.tobytes() for n, t in truth[row].items()):
            answer.fail(*diagnosis([step for step, _ in steps[:number]], step))

    lent = {"fetch": fetch, "report": report}
    answer.run(perform, returns=bool, layout=layout, rows=rows, steps=steps, **lent)
    answer.require(next(reporting, None) is None, "crash", "The steps were cut short.", "")


def steps(text):
    return [(step[:-2], int(step[-1])) for step in text.split(", ")]


def told(story, text, scales=float32):
    layout = {"weight": ((4, 2), np.dtype("uint32")), "scales": ((4, 3), scales)}
    return Case(story, layout=layout, rows=3, steps=steps(text), seed=any_seed)


CASES = [
    told(
        "a reader fills rows 1 and 2 through their buffers",
        "keep 1, keep 2, fill 1, look 1, fill 2, look 2, look 1",
    ),
    told("rows 0 and 2 are written", "write 0, write 2, look 0, look 2"),
    told(
        "a reader keeps row 1's buffers; a graph is built on row 0; row 2 is written; then the "
        "reader fills row 1",
        "keep 1, select 0, write 2, fill 1, look 1, look 2",
    ),
    told("row 1 is filled after it was selected", "keep 1, select 1, fill 1, look again 1"),
    told("the tensors written are transposed views", "write transposed 1, look 1"),
    told("the tensors written come in another order", "write backwards 1, look 1"),
    told("scales in bfloat16", "keep 0, fill 0, look 0, write transposed 1, look 1", bfloat16),
    InEngine("a small model in the engine", rows=[1, 8, 24]),
]
