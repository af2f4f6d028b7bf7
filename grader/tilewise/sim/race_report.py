"""A race in words. Its cure depends on what the two accesses were meant to do."""

import math

import numpy as np

from tilewise.findings import Finding, subscript
from tilewise.sim import ir
from tilewise.sim.cells import Cells
from tilewise.sim.dataflow import Dataflow
from tilewise.sim.limits import THREADS_PER_BLOCK
from tilewise.sim.races import Kind, Race, Touch

SAME_LINE = "on this same line"
_BY_DATA = "The data decides who meets where, so use an atomic, such as T.atomic_add."
_VERBS = {"read": "reads", "write": "writes", "atomic": "atomically updates"}


def describe(race: Race, kind: Kind, site: ir.Site, cells: Cells, flow: Dataflow) -> Finding:
    flat = int(race.addresses[0]) % cells.size * math.prod(cells.shape) // cells.size
    index = tuple(map(int, np.unravel_index(flat % math.prod(cells.shape), cells.shape)))
    block, thread = divmod(race.agent, THREADS_PER_BLOCK)
    other_block, other_thread = divmod(race.other_agent, THREADS_PER_BLOCK)
    when = SAME_LINE if race.other_site == site else f"on line {race.other_site.line}"
    name = cells.storage.name
    return site.finding(
        "race",
        f"A race: block {block}, thread {thread} {_VERBS[kind]} "
        f"{subscript(name, index)}, which block {other_block}, thread {other_thread} "
        f"{_VERBS[race.other_kind]} {when}. The result depends on which is first.",
        _cure(race, kind, site, cells.storage, flow),
        buffer=name,
        block=block,
        thread=thread,
        index=index,
    )


def lost_in_step(touch: Touch, name: str) -> Finding | None:
    """Lanes of a warp that add alike to one element agree on the sum, so no race shows."""
    addresses = touch.lanes[0]
    if np.unique(addresses).size == addresses.size:
        return None
    message = f"Several threads update one element of `{name}` at once, and only one update counts."
    return touch.site.finding("lost-update", message, _BY_DATA, buffer=name)


def _cure(race: Race, kind: Kind, site: ir.Site, storage: ir.Storage, flow: Dataflow) -> str:
    one_block = race.agent // THREADS_PER_BLOCK == race.other_agent // THREADS_PER_BLOCK
    one_line = race.other_site == site
    if one_block and not one_line:
        return "No barrier lies between the two. Put T.sync_threads() there."
    stores = flow.stores(storage, site, race.other_site)
    sources = [e for store in stores for e in flow.loads(store.value)]
    updates = [store for store in stores if store.target in flow.loads(store.value)]
    if one_block and len({e for e in sources if e.buffer.storage is storage}) > len(updates):
        return (
            "One thread reads what another changes. Split the line: read into a variable, call "
            "T.sync_threads(), and only then write."
        )
    if updates and "atomic" not in (kind, race.other_kind):
        return _lost_update(updates[0].target, flow, one_block=one_block)
    if kind == race.other_kind == "write":
        return _overwrite(stores, flow, one_block=one_block)
    return (
        "Blocks run in any order, and no barrier holds two of them. Give each block its own "
        "elements, or move what must come second into a later T.Kernel."
    )


def _lost_update(target: ir.Element, flow: Dataflow, *, one_block: bool) -> str:
    cure = "Give each block its own elements, or use an atomic."
    if flow.loads(*target.indices):
        cure = _BY_DATA
    elif one_block:
        cure = "Give each its own element, or combine them with T.reduce_sum, T.reduce_max or an "
        cure += "atomic."
    return f"Both start from the same old value, so an update gets lost. {cure}"


def _overwrite(stores: list[ir.Store], flow: Dataflow, *, one_block: bool) -> str:
    for store in stores:
        if table := flow.table_behind(store.target):
            return (
                f"`{table}` sends both to the same place, so one value replaces the other. If "
                f"each should have a place of its own, look at whatever fills `{table}`."
            )
        if loads := flow.loads(*store.target.indices):
            return (
                f"The place is worked out from `{loads[0].buffer.name}`. Check those values, and "
                "that no tile runs on into its neighbour's part: only the end of a whole tensor "
                "has a guard."
            )
    if one_block:
        return (
            "Only one of the writes survives. Give each thread its own element, or combine their "
            "values with a reduction and let one thread store the result."
        )
    return (
        "Blocks run in any order, and only one of the writes survives. Give each block its own "
        "elements: does the index use every number that T.Kernel gives it?"
    )
