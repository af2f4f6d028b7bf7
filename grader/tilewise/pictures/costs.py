"""A run's costs as a table and on a roofline."""

import linecache
import math
from collections.abc import Callable
from html import escape

from tilewise.pictures import page
from tilewise.pictures.grid import svg
from tilewise.pictures.page import Picture, paragraph
from tilewise.sim.counts import Counts, LineCounts

# NVIDIA's data sheet for the H100 SXM.
_BYTES_PER_SECOND, _FLOAT32_FLOPS, _TENSOR_CORE_FLOPS = 3.35e12, 67e12, 989e12
_WIDTH, _HEIGHT, _LEFT, _BOTTOM = 620, 290, 56, 38
_INTENSITY_DECADES, _RATE_DECADES = (-2, 3), (10, 15.4)
_CEILINGS = "Ceilings are from the H100 SXM data sheet."
_MARKS = "●■▲◆★"


def summary(counts: Counts) -> str:
    ratio = f", {counts.global_bytes / counts.floor:.2f} times the floor" if counts.floor else ""
    return (
        f"Global memory: {counts.bytes_read:,} bytes read and {counts.bytes_written:,} written"
        f"{ratio}. Arithmetic: {counts.flops:,} FLOPs."
    )


def table(counts: Counts) -> Picture:
    def sectors(row: LineCounts) -> str:
        waste = f" ({row.wasted:.0%} unused)" if row.wasted >= 0.01 else ""
        return f"{row.sectors_per_request:.1f}{waste}" if row.requests else ""

    def conflicts(row: LineCounts) -> str:
        return (
            f"{row.bank_conflicts:,} in {row.shared_requests:,} requests"
            if row.shared_requests
            else ""
        )

    columns: dict[str, Callable[[LineCounts], str]] = {
        "bytes moved": lambda row: f"{row.global_bytes:,}" if row.global_bytes else "",
        "floor": lambda row: f"{row.floor:,}" if row.global_bytes else "",
        "sectors a request": sectors,
        "bank conflicts": conflicts,
        "FLOPs": lambda row: f"{row.flops:,}" if row.flops else "",
    }
    used = {name: cell for name, cell in columns.items() if any(map(cell, counts.lines))}
    rows = [
        [str(row.line), _code(row), *(cell(row) for cell in used.values())] for row in counts.lines
    ]
    note = "The floor is each input read once and each output written once."
    if counts.sampled:
        note += " Sectors and conflicts are counted on a sample of the run."
    body = page.table(["line", "code", *used], rows, text_columns=2) if rows else ""
    return Picture(body + paragraph(summary(counts)) + paragraph(note, "quiet"), summary(counts))


def _code(row: LineCounts) -> str:
    text = linecache.getline(row.file or "", row.line or 0).strip()
    return f"<code>{escape(text if len(text) <= 52 else text[:51] + '…')}</code>"


def _point(intensity: float, rate: float) -> tuple[float, float]:
    def share(value: float, decades: tuple[float, float]) -> float:
        return min(
            1, max(0, (math.log10(max(value, 1e-9)) - decades[0]) / (decades[1] - decades[0]))
        )

    x = _LEFT + share(intensity, _INTENSITY_DECADES) * (_WIDTH - _LEFT - 16)
    return round(x, 1), round((1 - share(rate, _RATE_DECADES)) * (_HEIGHT - _BOTTOM - 8) + 8, 1)


def _line(*points: tuple[float, float], style: str) -> str:
    path = " ".join(f"{x},{y}" for x, y in (_point(*point) for point in points))
    return f'<polyline points="{path}" fill="none" stroke="currentColor" {style}/>'


def _label(point: tuple[float, float], text: str, dx: int = 0, dy: int = 0, style: str = "") -> str:
    x, y = _point(*point)
    return f'<text class="{style}" x="{x + dx}" y="{y + dy}">{escape(text)}</text>'


def _axes(rate_label: str) -> list[str]:
    parts = []
    for decade in range(_INTENSITY_DECADES[0], _INTENSITY_DECADES[1] + 1):
        parts.append(_line((10**decade, 0), (10**decade, 1e16), style='opacity=".15"'))
        parts.append(_label((10**decade, 0), f"{10**decade:g}", dy=11, style="axis"))
    for decade in range(int(_RATE_DECADES[0]), int(_RATE_DECADES[1]) + 1):
        parts.append(_line((0, 10**decade), (1e9, 10**decade), style='opacity=".15"'))
        parts.append(_label((0, 10**decade), f"{10 ** (decade - 12):g}", dx=-5, style="axis right"))
    parts.append(_label((3, 0), "FLOPs for each byte of global memory traffic", dy=28))
    parts.append(f'<text transform="translate(9,{_HEIGHT / 2}) rotate(-90)">{rate_label}</text>')
    return parts


def _chart(points: dict[str, tuple[float, float]], rate_label: str) -> str:
    """`points` are FLOPs a byte, and bytes a second."""

    def ridge(peak: float) -> tuple[float, float]:
        return peak / _BYTES_PER_SECOND, peak

    start = 10.0 ** _INTENSITY_DECADES[0]
    parts = [
        *_axes(rate_label),
        _line(
            (start, start * _BYTES_PER_SECOND),
            ridge(_FLOAT32_FLOPS),
            (1e9, _FLOAT32_FLOPS),
            style='stroke-width="2"',
        ),
        _line(
            ridge(_FLOAT32_FLOPS),
            ridge(_TENSOR_CORE_FLOPS),
            (1e9, _TENSOR_CORE_FLOPS),
            style='stroke-width="1.5" stroke-dasharray="5 4"',
        ),
        _label((1e9, _FLOAT32_FLOPS), "float32 arithmetic", dx=-4, dy=11, style="right"),
        _label(ridge(_TENSOR_CORE_FLOPS), "tensor cores, 16-bit", dx=-12, dy=-6, style="right"),
        _label((4, 4 * _BYTES_PER_SECOND), "memory: 3.35 TB/s", dx=-10, dy=-8, style="right"),
    ]
    for number, (name, (intensity, bandwidth)) in enumerate(points.items()):
        shown = max(intensity, start)
        x, y = _point(shown, shown * bandwidth)
        mark = _MARKS[number % len(_MARKS)]
        parts.append(f'<text x="{x}" y="{y}" style="font-size:17px;fill:#d55e00">{mark}</text>')
        key = f'x="{_WIDTH - 250}" y="{_HEIGHT - _BOTTOM - 14 * (len(points) - number)}"'
        parts.append(f'<text class="left" {key}>{mark} {escape(name)}</text>')
    return svg(_WIDTH, _HEIGHT, parts)


def roofline(kernels: dict[str, Counts]) -> Picture:
    points, notes = {}, []
    for name, counts in kernels.items():
        if counts.global_bytes:
            intensity = counts.flops / counts.global_bytes
            peak = _TENSOR_CORE_FLOPS if counts.uses_tensor_cores else _FLOAT32_FLOPS
            by_memory = intensity * _BYTES_PER_SECOND < peak
            points[name] = intensity, _BYTES_PER_SECOND if by_memory else peak / intensity
            bound = "memory" if by_memory else "arithmetic"
            notes.append(f"{name}: {intensity:.3g} FLOPs a byte, so {bound} sets its speed limit.")
    source = f"{_CEILINGS} Positions come from counts; nothing was timed."
    body = _chart(points, "TFLOP/s, at most") + "".join(map(paragraph, notes))
    return Picture(body + paragraph(source, "quiet"), "\n".join(notes))


def race(
    microseconds: dict[str, float], sizes: dict[str, int], floor_bytes: int, flops: int, device: str
) -> Picture:
    """Measured times for one job, so the points differ only in height."""
    rows = [
        [
            escape(name),
            "█" * max(1, round(24 * time / max(microseconds.values()))),
            f"{time:,.1f}",
            f"{floor_bytes / time / 1e6:.2f}",
            f"{flops / time / 1e6:.3g}",
        ]
        for name, time in microseconds.items()
    ]
    points = {n: (flops / floor_bytes, floor_bytes / t * 1e6) for n, t in microseconds.items()}
    job = ", ".join(f"{name}={size}" for name, size in sizes.items())
    note = f"Medians on {device} with a cold L2, at `{job}`. Rates count only the floor's bytes."
    body = page.table(["", "", "µs", "TB/s", "TFLOP/s"], rows, text_columns=2)
    note += " With no arithmetic, it is drawn at the left edge." * (not flops)
    body += _chart(points, "TFLOP/s") + paragraph(f"{note} {_CEILINGS}", "quiet")
    times = "; ".join(f"{name} {time:,.1f} µs" for name, time in microseconds.items())
    return Picture(body, f"At {job}: {times}.")
