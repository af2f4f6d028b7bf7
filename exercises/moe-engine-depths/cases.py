from functools import lru_cache

from tilewise.authoring import Case
from tilewise.moe import traces


def is_hit(keys, rows):
    """Whether the last of the keys is a hit, by Python's own LRU cache."""
    cache = lru_cache(rows)(int)
    for key in keys[:-1]:
        cache(key)
    before = cache.cache_info().hits
    cache(keys[-1])
    return cache.cache_info().hits > before


def play(answer, keys):
    depths = answer.call(returns=list[int | None], keys=keys)
    answer.require(
        len(depths) == len(keys),
        "wrong-length",
        f"There are {len(keys)} uses, but {len(depths)} depths.",
        "A first use has an entry too: None.",
    )
    for use, (key, depth) in enumerate(zip(keys, depths, strict=True)):
        said, so_far = f"Use {use}, of key {key}, is given the depth {depth}", keys[: use + 1]
        is_first = key not in keys[:use]
        answer.require(
            (depth is None) == is_first,
            "first-use",
            f"{said}, but it is {'' if is_first else 'not '}that key's first use.",
            "None is for first uses alone. They miss in a pool of any size.",
        )
        if is_first:
            continue
        answer.require(
            depth < 0 or not is_hit(so_far, min(depth, len(keys))),
            "too-deep",
            f"{said}, but an LRU pool of size {depth} would still hold it.",
            "Count from the end of the pile where the latest key is. Each other key counts once, "
            "however often it was used, and the key itself does not.",
        )
        answer.require(
            depth >= 0 and is_hit(so_far, depth + 1),
            "too-shallow",
            f"{said}, but an LRU pool of size {depth + 1} has lost it by then.",
            "Every use brings its key to the top, and pushes those that were above it down.",
        )


CASES = [
    Case("each key once", keys=[4, 7, 1]),
    Case("the same key again", keys=[5, 5, 5]),
    Case("one key between, used three times", keys=[1, 2, 2, 2, 1]),
    Case("an old key comes back to the top", keys=[1, 2, 3, 1, 3, 2, 1]),
    Case("a loop", keys=[0, 1, 2, 3] * 3),
    Case("no uses", keys=[]),
    Case("two of Granite's tokens", keys=[k for s in traces.public().head(2).steps() for k in s]),
]
