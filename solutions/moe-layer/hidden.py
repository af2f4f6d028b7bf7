from tilewise.authoring import Mistake
from tilewise.routed_cases import layer_case

MANY = {"tokens": 150, "hidden": 256, "inner": 128, "pool": 4, "topk": 2}
ONE = {"tokens": 1, "hidden": 256, "inner": 256, "pool": 5, "topk": 3}
CASES = [
    layer_case("one token, and wider experts", ONE, range(5)),
    layer_case("activations too large for float16", MANY, range(3), scale=300),
]

WAIT = "T.pdl_sync()\n        T.pdl_trigger()"
MISTAKES = [
    Mistake(
        "leaves no room for spare rows",
        "stray-lookup",
        {"used + (tokens * topk - used) // rows": "tilelang.cdiv(tokens * topk, rows)"},
    ),
    Mistake("drops the weights", "unweighted", {"weights[token, rank] * ": ""}),
    Mistake("loads the gate twice", "gate-twice", {"gate_up[slot, inner + ": "gate_up[slot, "}),
    Mistake(
        "looks up its slot before it waits",
        "race",
        {
            "slot = slot_of_tile[tile]\n        if": "if",
            WAIT: f"slot = slot_of_tile[tile]\n        {WAIT}",
        },
    ),
    Mistake("never clears up", "uninitialised", {"T.clear(up)": "pass"}),
    Mistake(
        "multiplies in the order that it copies",
        "miscompiled",
        {
            "x_tile, gate_tile, gate,": "x_tile,up_tile, up,",
            "x_tile, up_tile, up,": "x_tile, gate_tile, gate,",
        },
    ),
]
