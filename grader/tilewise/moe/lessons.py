"""Props for the chapters on MLX. None of them is an answer to an exercise."""

import io
import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import mlx.core as mx

PROJECTIONS = ("gate_proj", "up_proj", "down_proj")
PARTS = ("weight", "scales", "biases")


@contextmanager
def once_written() -> Iterator[None]:
    """Lets a cell that uses an answer run while that answer is still a stub."""
    try:
        yield
    except NotImplementedError as error:
        if error.args:  # Python's own, as from a memoryview: a fault, and no stub
            raise
        *_, (frame, _) = traceback.walk_tb(error.__traceback__)
        print(f"Nothing to show yet: write {frame.f_code.co_qualname} first.")


def pending(array: mx.array) -> list[str]:
    """The operations that MLX has recorded for this array, and not yet run."""
    graph = io.StringIO()
    mx.export_to_dot(graph, array)
    return re.findall(r'label ="(\w+)', graph.getvalue())


def consumers(result: mx.array, array: mx.array) -> list[str]:
    """The pending operations, on the way to `result`, that take `array` itself."""
    graph = io.StringIO()
    mx.export_to_dot(graph, result, source=array)
    names = dict(re.findall(r'(\d+) \[label ="(\w+)', graph.getvalue()))
    return [names[node] for node in re.findall(r'"source" -> (\d+)', graph.getvalue())]


def random_experts(
    count: int, hidden: int, inner: int, group_size: int = 64, seed: int = 0
) -> dict[str, Any]:
    """The nine arrays of `count` experts at 4 bits."""
    shapes = (inner, hidden), (inner, hidden), (hidden, inner)
    keys = mx.random.split(mx.random.key(seed), 3)
    weights = {}
    for name, shape, key in zip(PROJECTIONS, shapes, keys, strict=True):
        matrices = mx.random.normal((count, *shape), scale=shape[1] ** -0.5, key=key)
        for part, array in zip(PARTS, mx.quantize(matrices, group_size, 4), strict=True):
            weights[f"{name}.{part}"] = array
    mx.eval(weights)
    return weights


def unpacking_layer(
    x: Any, slots: Any, scores: Any, weights: dict[str, Any], group_size: int, bits: int
) -> Any:
    """The layer the costly way: it copies each chosen expert, and unpacks the copy to float32."""
    gate, up, down = (
        mx.dequantize(weight[slots], scales[slots], biases[slots], group_size, bits)
        for name in PROJECTIONS
        for weight, scales, biases in [[weights[f"{name}.{part}"] for part in PARTS]]
    )
    gated, linear = (mx.einsum("tkid,td->tki", matrices, x) for matrices in (gate, up))
    return mx.einsum("tkdi,tki,tk->td", down, gated * mx.sigmoid(gated) * linear, scores)
