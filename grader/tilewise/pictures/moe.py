"""The offload engine's pictures: reads against compute, and hit rate against memory."""

from collections.abc import Mapping
from html import escape

from tilewise.catalog import UserError
from tilewise.moe.report import Event, Report
from tilewise.pictures import page
from tilewise.pictures.grid import svg
from tilewise.pictures.page import Picture

_WIDTH, _LEFT, _LANE = 780, 62, 20
# Each kind has a lane or a mark of its own too, so that colour is never the only difference.
_STYLES = {
    "dense": ("attention and router", "fill:#8884"),
    "experts": ("experts, and how many", "fill:#0072b277"),
    "stall": ("waiting for the disk", "fill:#d55e00bb"),
    "read": ("read on demand", "fill:#e69f0088"),
    "guess": ("guess, used", "fill:#009e7377"),
    "wasted": ("guess, not used", "fill:none;stroke-opacity:.9;stroke-dasharray:2 2"),
}
_LANES = {"dense": 0, "experts": 0, "stall": 1, "read": 2, "guess": 3, "wasted": 3}
_LANE_NAMES = ("compute", "wait", "reads", "guesses")
_SERIES = [("●", "#0072b2"), ("■", "#d55e00"), ("▲", "#009e73"), ("◆", "#cc79a7"), ("★", "#e69f00")]


def _text(x: float, y: float, text: str, style: str = "") -> str:
    return f'<text class="{style}" x="{x:.1f}" y="{y:.1f}">{escape(text)}</text>'


def _box(x: float, y: float, width: float, height: float, kind: str) -> str:
    name, style = _STYLES[kind]
    place = f'x="{x:.1f}" y="{y}" width="{max(width, 0.5):.1f}" height="{height}"'
    return f'<rect {place} style="{style}"><title>{name}</title></rect>'


def _rule(x1: float, y1: float, x2: float, y2: float, opacity: float) -> str:
    ends = f'x1="{x1:.1f}" y1="{y1:.1f}" x2="{x2:.1f}" y2="{y2:.1f}"'
    return f'<line {ends} stroke="currentColor" opacity="{opacity}"/>'


def _window(report: Report, token: int, layers: range) -> list[Event]:
    tokens = report.steps // report.layers
    first = (token % tokens if -tokens <= token < tokens else -1) * report.layers
    steps = {first + layer for layer in layers if 0 <= layer < report.layers}
    events = [event for event in report.events if event.step in steps]
    if not events:
        raise UserError(f"This run has no record of layers {list(layers)} of token {token}.")
    return events


def _span(events: list[Event]) -> tuple[float, float]:
    work = [event for event in events if _LANES[event.kind] < 2]
    return min(event.start for event in work), max(event.end for event in work)


def _lanes(report: Report, events: list[Event], length: float) -> str:
    start, end = _span(events)
    first = min(event.step for event in events)
    used = {(e.step, key) for e in report.events if e.kind == "experts" for key in e.keys}
    # A guess made before the window may still be on the disk inside it.
    earlier = [e for e in report.events if e.step < first and e.kind == "guess"]

    def x(time: float) -> float:
        return _LEFT + (min(max(time, start), end) - start) / length * (_WIDTH - _LEFT - 4)

    parts = [_text(_LEFT - 6, 24 + n * _LANE, name, "right") for n, name in enumerate(_LANE_NAMES)]
    parts.append(_text(_LEFT - 6, 7, "layer", "axis right"))
    for event in events + earlier:
        if event.end <= start or event.start >= end:
            continue
        kind: str = event.kind
        if kind == "guess" and (event.step + 1, event.keys[0]) not in used:
            kind = "wasted"
        left, right, top = x(event.start), x(event.end), 16 + _LANES[kind] * _LANE
        parts.append(_box(left, top, right - left, _LANE - 4, kind))
        if kind == "experts" and right - left >= 7:
            parts.append(_text((left + right) / 2, top + 8, str(len(event.keys))))
        if kind == "dense":
            parts.append(_rule(left, 2, left, 14 + 4 * _LANE, 0.3))
            parts.append(_text(left + 3, 7, str(event.step % report.layers), "axis left"))
    return svg(_WIDTH, 16 + 4 * _LANE, parts)


def _legend() -> str:
    parts, x = [], 4.0
    for kind, (name, _) in _STYLES.items():
        parts += [_box(x, 4, 12, 10, kind), _text(x + 16, 9, name, "axis left")]
        x += 32 + 5.5 * len(name)
    return svg(_WIDTH, 18, parts)


def timeline(
    runs: Report | Mapping[str, Report], token: int = -1, layers: range = range(6)
) -> Picture:
    """Some layers of one token. Several runs are drawn to one scale."""
    named = {"This run": runs} if isinstance(runs, Report) else runs
    windows = {name: _window(report, token, layers) for name, report in named.items()}
    lengths = {name: end - start for name, w in windows.items() for start, end in [_span(w)]}
    figures, captions = [], []
    for name, events in windows.items():
        waiting = sum(event.end - event.start for event in events if event.kind == "stall")
        length = lengths[name]
        took = (
            f"{length:.2f} simulated units" if named[name].simulated else f"{length * 1e3:.1f} ms"
        )
        captions.append(f"{name}: {took}, {waiting / length:.0%} of it waiting for the disk.")
        figures.append(
            page.figure(captions[-1], _lanes(named[name], events, max(lengths.values())))
        )
    return Picture("".join(figures) + _legend(), "\n".join(captions))


def hit_rates(curves: Mapping[str, Mapping[float, float]], measure: str = "hit rate") -> Picture:
    """Each curve maps a share of the experts in memory to a rate. Both run from 0 to 1."""

    def point(share: float, rate: float) -> tuple[float, float]:
        return 52 + share * 400, 228 - rate * 220

    parts = [
        _text(252, 258, "share of the experts in memory"),
        f'<text transform="translate(8,118) rotate(-90)">{escape(measure)}</text>',
    ]
    for tick in (0, 0.25, 0.5, 0.75, 1):
        x, y = point(tick, tick)
        parts += [_rule(x, 8, x, 228, 0.15), _text(x, 240, f"{tick:.0%}", "axis")]
        parts += [_rule(52, y, 452, y, 0.15), _text(47, y, f"{tick:.0%}", "axis right")]
    lines = []
    for number, (name, curve) in enumerate(curves.items()):
        mark, colour = _SERIES[number % len(_SERIES)]
        shown = sorted(curve.items())
        path = " ".join("{:.1f},{:.1f}".format(*point(*pair)) for pair in shown)
        parts.append(
            f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="1.5"/>'
        )
        marked = shown[:: len(shown) // 12 + 1]
        for x, y in [*(point(*pair) for pair in marked), (474, 20 + 18 * number)]:
            parts.append(f'<text x="{x:.1f}" y="{y:.1f}" style="fill:{colour}">{mark}</text>')
        parts.append(_text(484, 20 + 18 * number, name, "left"))
        lines.append(f"{name}: " + ", ".join(f"{rate:.0%} at {at:.0%}" for at, rate in marked))
    return Picture(svg(720, 266, parts), "\n".join(lines))
