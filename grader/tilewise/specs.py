"""What a `spec.toml` may say. Each complaint is a `ValueError` that names the key to mend."""

from collections.abc import Mapping
from typing import Any

_NUMBER = (int, float)
# A kind is a type, a set of choices, a list of one kind, or a table. A "?" marks an optional key.
_SPEC: dict[str, Any] = {
    "entry": str,
    "chapter": int,
    "order": int,
    "title": str,
    "points": _NUMBER,
    "contract": str,
    "hints": [str],
    "style?": {"eager", "factory"},
    "track?": {"gpu", "ascend", "moe"},
    "budget?": {
        "passes": _NUMBER,
        "points": _NUMBER,
        "advice": str,
        "free?": [str],
        "whole_sectors?": bool,
    },
    "speed?": {"points": _NUMBER, "advice": str},
    "options?": dict,
}
_DIALECTS = {"adapter", "mainline", "pto"}
_NAMES = {
    str: "text in quotes",
    int: "a whole number from 0 up",
    _NUMBER: "a number from 0 up",
    bool: "true or false",
    dict: "a table",
    list: "a list",
}


def validate(spec: Mapping[str, Any]) -> None:
    _table(spec, _SPEC, "")
    options = spec.get("options", {})  # the rest of them are for the track to read
    if spec.get("track") == "ascend":
        _value(options.get("dialect"), _DIALECTS, "options.dialect")
    if "pace" in options:
        _value(options.get("pace_advice"), str, "options.pace_advice")


def _table(table: Mapping[str, Any], kinds: Mapping[str, Any], prefix: str) -> None:
    known = {key.removesuffix("?"): kind for key, kind in kinds.items()}
    for key, value in table.items():
        if key not in known:
            raise ValueError(f"`{prefix}{key}` is not one of the keys {', '.join(known)}")
        _value(value, known[key], prefix + key)
    for key in kinds:
        if not key.endswith("?") and key not in table:
            raise ValueError(f"it needs the key `{prefix}{key}`")


def _value(value: Any, kind: Any, name: str) -> None:
    if isinstance(kind, set):
        if not isinstance(value, str) or value not in kind:
            raise ValueError(f"`{name}` must be one of {', '.join(sorted(kind))}")
    elif isinstance(kind, list):
        _value(value, list, name)
        for number, item in enumerate(value):
            _value(item, kind[0], f"{name}[{number}]")
    elif isinstance(kind, dict):
        _value(value, dict, name)
        _table(value, kind, f"{name}.")
    elif not isinstance(value, kind) or (isinstance(value, _NUMBER) and not value >= 0):
        raise ValueError(f"`{name}` must be {_NAMES[kind]}")
