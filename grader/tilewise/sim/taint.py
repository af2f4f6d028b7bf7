"""Where a suspect value came from, carried beside it until it reaches a result or is dropped.

Right kernels compute on garbage all the time, in the unused end of a ragged tile. So a read of
garbage is reported only once it has an effect. A taint is an int64 array, or None for "all clean".
Zero is clean. Padding, or an overflow, is a small origin number. An undefined value packs its
origin, block, thread and index, so it is always the larger and `maximum` merges taints.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tilewise.dtypes import Array
from tilewise.findings import Finding, subscript
from tilewise.sim.ir import Site

Taint = Array | None
Value = tuple[Any, Taint]

_INDEX_BITS, _THREAD_BITS, _BLOCK_BITS, _ORIGINS = 24, 10, 20, 511
_BLOCK_SHIFT = _INDEX_BITS + _THREAD_BITS
_ORIGIN_SHIFT = _BLOCK_SHIFT + _BLOCK_BITS
UNDEFINED = 1 << _ORIGIN_SHIFT

_EXPLANATIONS = {
    "uninitialised": (
        "{element} is read before anything has been written to it{who}, and {effect}.",
        "New memory holds garbage, not zeros. Give it a value first (T.clear, T.fill or T.copy). "
        "A loop that fills it must reach every element.",
    ),
    "ownership": (
        "{element} is used by a thread that does not hold it{who}, and {effect}.",
        "A fragment is split among the threads' registers. Index it inside T.Parallel, or copy it "
        "to shared memory, where every thread can reach every element.",
    ),
    "copy-extent": (
        "The two sides of this copy differ in size, so it goes on to {element}, past the end of "
        "the slice{who}, and {effect}.",
        "A copy always moves a whole tile. Make the slice and the tile the same shape.",
    ),
    "in-flight": (
        "{element} is still being copied when it is read{who}, and {effect}.",
        "T.async_copy only starts a copy. Wait for it with T.ptx_wait_group.",
    ),
    "miscompiled": (
        "This line reads both a fragment and memory, so TileLang runs it in only one thread. The "
        "others never set {element}{who}, and {effect}.",
        "Read the fragment on a line of its own, into a plain name, and use that name here.",
    ),
    "inactive-lane": (
        "This warp operation takes a value from a thread that is not running it{who}, and "
        "{effect}.",
        "Move it out of the `if`, so that all 32 threads of the warp reach it.",
    ),
}


@dataclass(frozen=True)
class _Origin:
    kind: str
    site: Site
    buffer: str
    shape: tuple[int, ...]


class Origins:
    """The table that taints point into."""

    def __init__(self) -> None:
        self._numbers: dict[tuple[Any, ...], int] = {}
        self._entries: list[_Origin | Finding] = []

    def _number(self, key: tuple[Any, ...], entry: _Origin | Finding) -> int:
        if key not in self._numbers and len(self._entries) < _ORIGINS:
            self._entries.append(entry)
            self._numbers[key] = len(self._entries)
        return self._numbers.get(key, _ORIGINS)

    def doubtful(self, example: Finding, variant: int = 0) -> np.int64:
        """The taint of a value that is well defined, but seldom meant."""
        return np.int64(
            self._number((example.kind, example.line, example.buffer, variant), example)
        )

    def undefined(
        self,
        kind: str,
        site: Site,
        buffer: str,
        shape: tuple[int, ...],
        lanes: tuple[Array, Array, Any],
    ) -> Array:
        """A taint for each lane, given the lanes' blocks, threads and flat indices."""
        origin = self._number((kind, site.line, buffer), _Origin(kind, site, buffer, shape))
        block, thread, flat = (np.asarray(part, np.int64) for part in lanes)
        place = thread << _INDEX_BITS | flat & (1 << _INDEX_BITS) - 1
        return np.asarray(origin << _ORIGIN_SHIFT | block << _BLOCK_SHIFT | place)

    def explain(self, taint: Array, effect: str) -> list[Finding]:
        """A finding for each origin in `taint`. `effect` says what the value went on to do."""
        codes = np.unique(taint[taint != 0])
        _, firsts = np.unique(np.where(codes < UNDEFINED, -codes, codes >> _ORIGIN_SHIFT), True)
        return [self._explain(int(code), effect) for code in codes[firsts]]

    def _explain(self, code: int, effect: str) -> Finding:
        origin = self._entries[(code >> _ORIGIN_SHIFT or code) - 1]
        if isinstance(origin, Finding):
            return replace(origin, message=f"{origin.message}, and {effect}.")
        block = code >> _BLOCK_SHIFT & (1 << _BLOCK_BITS) - 1
        thread = code >> _INDEX_BITS & (1 << _THREAD_BITS) - 1
        flat = code & (1 << _INDEX_BITS) - 1
        index = tuple(map(int, np.unravel_index(flat, origin.shape)))
        message, advice = _EXPLANATIONS[origin.kind]
        return origin.site.finding(
            origin.kind,
            message.format(
                element=subscript(origin.buffer, index),
                who=f" (block {block}, thread {thread})",
                effect=effect,
            ),
            advice,
            buffer=origin.buffer,
            block=block,
            thread=thread,
            index=index,
        )


def merge(a: Taint, b: Taint) -> Taint:
    if a is None or b is None:
        return b if a is None else a
    return np.maximum(a, b)


def only(taint: Taint, keep: Any) -> Taint:
    """`taint` where `keep` holds (everywhere, for None), and None if that leaves nothing."""
    if taint is None:
        return None
    if keep is not None:
        taint = taint * keep
    return taint if taint.any() else None


def undefined_part(taint: Taint) -> Taint:
    return None if taint is None else only(taint, taint >= UNDEFINED)


def surviving(op: str, value: Any, taint: Taint, result: Any) -> Taint:
    """What `value` passes on to `result`: padding that adds zero or loses a max is harmless."""
    if taint is None or op not in ("sum", "max", "min"):
        return taint
    matters = value == result if op in ("max", "min") else value != 0
    return only(taint, matters | (taint >= UNDEFINED))


def through(op: str, operands: list[Value], result: Any) -> Taint:
    """The taint of an operation's result."""
    if op == "select":
        (condition, condition_taint), (_, then), (_, otherwise) = operands
        return merge(condition_taint, merge(only(then, condition), only(otherwise, ~condition)))
    if op == "div" and np.any(vanishes := np.isinf(operands[1][0]) & (result == 0)):
        divisor = undefined_part(operands[1][1])  # x / inf is a sound way to get 0
        return merge(operands[0][1], merge(divisor, only(operands[1][1], ~vanishes)))
    if op == "accumulate":
        (a, a_taint), (b, b_taint), (_, total_taint) = operands
        return merge(total_taint, surviving("sum", a * b, merge(a_taint, b_taint), result))
    if op in ("and", "or"):
        # A clean operand that settles the answer hides the other.
        (a, a_taint), (b, b_taint) = operands
        return merge(
            only(a_taint, _leaves_open(op, b, b_taint)), only(b_taint, _leaves_open(op, a, a_taint))
        )
    merged: Taint = None
    for value, taint in operands:
        merged = merge(merged, surviving(op, value, taint, result))
    return merged


def _leaves_open(op: str, value: Any, taint: Taint) -> Any:
    neutral = value if op == "and" else ~value
    return neutral if taint is None else neutral | (taint != 0)
