from types import SimpleNamespace

from tilewise.authoring import Case
from tilewise.grading.moe.authoring import InEngine, Raise, routing


def look_up(answer, keys, side, main, free):
    """Plays the policy and the disk for one layer. Returns the new `main` and `free`."""
    require, touched, evicted = answer.require, [], []

    def touch(key: int):
        message = f"Key {key} is touched, but this layer does not take it from the main region."
        advice = "The policy would think that it could evict that key. Touch only keys of `main`."
        require(key in keys and key not in side, "wrong-touch", message, advice)
        touched.append(key)

    def evict(protected: set[int]):
        candidates = [key for key in [*main, *touched] if key not in {*protected, *evicted}]
        for key in set(candidates) & set(keys) - set(side):
            answer.fail(
                "evicts-a-hit",
                f"The policy is free to evict key {key}, which this layer needs.",
                "Protect all of `keys`, including those that come later in the list.",
            )
        if not candidates:
            raise Raise(ValueError("every held key is protected"))
        evicted.append(candidates[0])
        return candidates[0]

    fits = len(set(keys) - set(side)) <= len(main) + len(free)
    result = answer.call(
        keys=keys,
        side=side,
        main=main,
        free=free,
        policy=SimpleNamespace(touch=touch, evict=evict),
        changes=["main", "free"],
        returns=tuple[list[int], list[tuple[int, int]]],
        raises=None if fits else ValueError,
    )
    if not fits:
        return None
    rows, misses = result
    absent = set(keys) - set(side) - set(main)
    require(
        sorted(key for key, _ in misses) == sorted(absent),
        "wrong-misses",
        f"The misses should be {sorted(absent)}, once each.",
        "A key in either region is a hit. Enter a miss in `main` at once, for a repeat to find.",
    )
    holds = {row: key for key, row in main.items() if key not in evicted}
    holds |= {row: key for key, row in side.items()}
    vacant = {*free, *(main[key] for key in evicted)}
    for key, row in misses:
        message = f"Key {key} is to be read into row {row}, which is not vacant."
        advice = "Take each row out of `free`, or from the key that the policy has given up."
        if row in evicted:
            advice = "`evict` returns a key, and not a row. `main` says which row that key has."
        require(row in vacant, "row-in-use", message, advice)
        vacant.remove(row)
        holds[row] = key
    message, advice = f"There are {len(rows)} rows for {len(keys)} keys.", "Repeats need rows too."
    require(len(rows) == len(keys), "wrong-rows", message, advice)
    for key, row in zip(keys, rows, strict=True):
        message = f"Key {key} is sent to row {row}, but it is not there."
        require(holds.get(row) == key, "wrong-rows", message, "Keep to the order of `keys`.")
        message = f"Key {key} is in the side region, but is taken from row {row}."
        require(side.get(key, row) == row, "wrong-rows", message, "Look in `side` first.")
    message = "A key is evicted while a row stands empty."
    require(not (evicted and vacant), "needless-eviction", message, "Use the free rows first.")
    truth = {key: row for row, key in holds.items() if row not in side.values()}
    require(
        answer.after["main"] == truth,
        "stale-table",
        "After the call, `main` does not say what the main region's rows will hold.",
        "In the caller's own dict, remove each evicted key and enter each miss.",
    )
    left = answer.conform(answer.after["free"], list[int], "`free`")
    message = f"After the call, `free` should hold {sorted(vacant)}."
    require(sorted(left) == sorted(vacant), "stale-table", message, "Pop the rows that you use.")
    for key in set(keys) - set(side):
        message = f"Key {key} is touched {touched.count(key)} times."
        advice = "Touch hits as well as misses, and each distinct key once."
        require(touched.count(key) == 1, "wrong-touch", message, advice)
    return truth, left


def play(answer, keys=(), side=None, main=None, free=(), trace=None):
    if trace is None:
        look_up(answer, keys, side or {}, main or {}, list(free))
        return
    main, steps, guesses = {}, trace.steps(), trace.keys_of(trace.guesses)
    for step in range(len(steps) - trace.layers):  # two tokens at a time, so that keys repeat
        side = {key: 100 + n for n, key in enumerate(guesses[step][:4]) if key not in main}
        main, free = look_up(answer, steps[step] + steps[step + trace.layers], side, main, free)


CASES = [
    Case("a hit in each region", keys=[7, 8], side={8: 5}, main={7: 0}, free=[1]),
    Case("a side region that has been given row 0", keys=[8, 7], side={8: 0}, main={7: 1}),
    Case("two misses and two free rows", keys=[7, 8], main={3: 2}, free=[0, 1]),
    Case("a miss that two tokens share", keys=[7, 3, 7], main={3: 2}, free=[0, 1]),
    Case("a full pool", keys=[7], main={3: 0, 4: 1}),
    Case("a miss ahead of a hit, in a full pool", keys=[7, 3], main={3: 0, 4: 1}),
    Case("a key in both regions", keys=[7], side={7: 5}, main={7: 0}),
    Case("more keys than rows", keys=[7, 8, 3], main={3: 0}, free=[1]),
    Case("Granite's routing", trace=routing(8, 3), free=list(range(40))),
    InEngine("a small model in the engine", rows=[1, 2, 3, 8, 24]),
]
