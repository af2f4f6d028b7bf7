"""A case that plugs the answer into the engine's frame, and compares a small model's logits.

The parent seeds the model, runs it with every expert resident, and serves the child's reads.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from tilewise.authoring import Case, float32, normal
from tilewise.dtypes import Array
from tilewise.grading.moe import experts
from tilewise.grading.moe.player import Player

LAYERS, EXPERTS, TOP_K, WIDTH = 3, 8, 3, 64
_BATCHES = (3, 1, 1, 1)  # a prompt, then one token at a time
_GUESSES = 4


def scatter(data: bytes, buffers: list[bytearray]) -> int:
    """Fills the buffers in turn, as `os.preadv` does, and returns how many bytes that took."""
    start = 0
    for buffer in buffers:
        part = data[start : start + len(buffer)]
        buffer[: len(part)] = part
        start += len(part)
    return start


class InEngine(Case):
    """Runs once for each number of `rows`. `settings` are the rest of the frame's."""

    def __init__(self, name: str, rows: Iterable[int], **settings: Any) -> None:
        super().__init__(
            name,
            capacities=[*rows],
            settings=settings,
            disk=experts.experts(LAYERS * EXPERTS, WIDTH, WIDTH),
            routers=normal(LAYERS, EXPERTS, WIDTH, scale=WIDTH**-0.5),
            head=normal(WIDTH, 16),
            tokens=normal(sum(_BATCHES), WIDTH),
        )

    @staticmethod
    def play(
        answer: Player,
        capacities: list[int],
        settings: dict[str, Any],
        disk: experts.Weights,
        routers: Array,
        head: Array,
        tokens: Array,
    ) -> None:
        records = [experts.record_of(disk, key) for key in range(LAYERS * EXPERTS)]
        blob, stride = b"".join(records), len(records[0])

        def read(offset: int, buffers: list[bytearray]) -> int:
            return scatter(blob[offset : offset + sum(map(len, buffers))], buffers)

        def record(key: int) -> bytes:
            return records[key]

        batches = np.split(tokens, np.cumsum(_BATCHES)[:-1])
        plans, states = zip(*(_resident(x, disk, routers) for x in batches), strict=True)
        expected = experts.nearly(np.concatenate(states) @ head)
        for rows in capacities:
            logits, wrong_rows = answer.run(
                _offloaded,
                returns=tuple[np.ndarray, list[int]],
                name=answer.entry,
                source=[experts.layout_of(disk), stride, LAYERS, EXPERTS, read],
                settings=settings | {"rows": rows, "guesses": _GUESSES},
                batches=[*zip(batches, plans, strict=True)],
                head=head,
                record=record,
            )
            advice = "Look for a result that depends on what a row held before."
            message = f"With a pool of {rows}, some row differs from its record on disk."
            answer.require(not wrong_rows, "wrong-bytes", message, advice)
            right = logits.shape == expected.values.shape and not expected.wrong(logits).any()
            message = f"With a pool of {rows}, the logits differ from the resident model's."
            answer.require(right, "wrong-logits", message, advice)
        sizes = ", ".join(map(str, capacities))
        answer.notes.append(f"In the engine, a small model's logits are right with {sizes} rows.")


def _resident(x: Array, disk: experts.Weights, routers: Array) -> tuple[list[Any], Array]:
    """Each layer's ids, scores and guesses, and the final state.

    The child is given these, for a near tie could fall the other way in its float32.
    """
    plan, state = [], x.astype(float)
    for layer, router in enumerate(routers):
        odds = np.exp(state @ router.T)
        ids = np.argpartition(odds, -TOP_K)[:, -TOP_K:]
        scores = np.take_along_axis(odds, ids, 1) / odds.sum(1, keepdims=True)
        ahead = [np.argsort(r @ -state[-1]).astype(np.uint32) for r in routers[layer + 1 :]]
        plan.append([ids.astype(np.uint32), scores.astype(float32), ahead[0] if ahead else None])
        state = state + experts.mixture(state, ids + layer * EXPERTS, scores, disk, 4)
    return plan, state


def _offloaded(entry, name, source, settings, batches, head, record):  # type: ignore[no-untyped-def]
    import mlx.core as mx

    from tilewise.moe.cache import Settings
    from tilewise.moe.experts import Experts, Source
    from tilewise.moe.lessons import unpacking_layer
    from tilewise.moe.parts import Parts
    from tilewise.moe.readers import Timing

    plain = {
        "fused_moe_slots": unpacking_layer,
        "load_record": lambda read, key, stride, buffers: read(key * stride, buffers),
        "pages_to_warm": lambda keys, held, stride, budget: [(k * stride, stride) for k in keys],
    }
    parts = Parts.of(plain | {name: entry}, half_life=16)

    def arithmetic(layer, x, slots, weights):  # type: ignore[no-untyped-def]
        return parts.fused(x, slots, mx.ones(slots.shape), weights, 32, 4)  # type: ignore[misc]

    engine = Experts(Source(*source), arithmetic, parts, Settings(**settings), Timing(read=0.35))
    states = []
    for state, plan in batches:
        for layer, (ids, scores, guesses) in enumerate(plan):
            state = state + (engine.compute(layer, state, ids, guesses) * scores[..., None]).sum(1)
        states.append(state)
    engine.close()
    return mx.concatenate(states) @ head, engine.wrong_rows(record)
