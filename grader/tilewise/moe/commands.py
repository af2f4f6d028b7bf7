"""`tilewise moe generate`, `bench` and `record`. MLX is imported once the options are sound."""

import argparse
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING, Any

from tilewise.catalog import UserError
from tilewise.hardware import cores
from tilewise.moe import parts
from tilewise.moe.budget import Budget, peak_memory, tuned, without_torch

if TYPE_CHECKING:
    from tilewise.moe.blob import Pack


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


@contextmanager
def _explaining_compile_errors() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:  # MLX's CUDA build has no class of its own for this
        if not str(error).startswith("Failed to compile kernel"):
            raise
        raise UserError(
            f"MLX could not build one of its CUDA kernels. {str(error).splitlines()[0][:300]} It "
            "needs CUDA's full headers: in site-packages/nvidia, or else under CUDA_HOME."
        ) from None


def _pack(options: argparse.Namespace) -> "Pack":
    from tilewise.moe.sources import open_pack

    return open_pack(options.model, options.pack, repack=options.repack, progress=True)


def _entries(options: argparse.Namespace) -> dict[str, Any]:
    if options.parts is not None:
        from tilewise.saved_parts import saved_parts

        _say(f"Checking the answers saved in {options.parts}.")
        with redirect_stdout(sys.stderr):  # an answer's cell may print
            saved = saved_parts(options.parts)
        _say(repr(saved))
        return saved.entries
    entries = parts.references()
    used = [name for name in parts.SOCKETS if name not in ("LRUPolicy", "Staging", "pages_to_warm")]
    if missing := [name for name in used if name not in entries]:
        _say(
            f"This installation has no answers for {', '.join(missing)}. "
            "Plain baselines stand in: right, but slower."
        )
    return entries


@without_torch()
@_explaining_compile_errors()
def generate(options: argparse.Namespace) -> int:
    budget = Budget.parse(options.memory)
    prompt = sys.stdin.read() if options.prompt == "-" else options.prompt
    if not prompt:
        raise UserError("The prompt is empty.")
    chosen = parts.Parts.of(_entries(options))
    pack = _pack(options)
    import mlx.core as mx

    from tilewise.moe.blob import throttled
    from tilewise.moe.model import Engine
    from tilewise.moe.sources import Text

    settings = tuned(budget.rows(pack), pack.top_k, pack.records, chosen, cores())
    text = Text(pack)
    tokens = text.encode(prompt, options.system, raw=options.raw)
    if mx.cuda.is_available():
        _say("On a first run, MLX spends a minute or so compiling its CUDA kernels.")
    times: list[float] = []

    def timed(stream: Iterator[int]) -> Iterator[int]:
        for token in stream:
            times.append(time.perf_counter())
            yield token

    with pack.reading() as read:
        disk = throttled(read, options.throttle * 1e9) if options.throttle else read
        with Engine(pack, chosen, settings, disk) as engine:
            start = time.perf_counter()
            try:
                for piece in text.stream(timed(engine.generate(tokens, options.max_tokens))):
                    print(piece, end="", flush=True)
                print(flush=True)
            except BrokenPipeError:  # as in `| head`; Python would fail again to flush at exit
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
                return 141
    report = engine.report()
    speed = f", then {(len(times) - 1) / (times[-1] - times[0]):.2f} a second" if times[1:] else ""
    _say(
        f"Tokens: {len(tokens)} in the prompt and {len(times)} generated; "
        f"the first after {times[0] - start:.1f} s{speed}.\n"
        f"Experts: {report.hit_rate:.0%} hits, {report.prefetched / report.uses:.0%} prefetched, "
        f"{report.misses / report.uses:.0%} missed; {report.reads * pack.stride / 1e6:,.1f} MB "
        f"read, {report.stalled:.2f} s spent waiting for it.\n"
        f"Memory: {settings.rows} of {pack.records} experts in a pool of "
        f"{settings.rows * pack.stride / 1e6:,.1f} MB; {peak_memory() / 1e6:,.0f} MB at the peak."
    )
    return 0


def _require_references(*names: str) -> dict[str, Any]:
    entries = parts.references()
    if not entries.keys() >= set(names):
        raise UserError("This command runs the model answers, which a class's release leaves out.")
    return entries


@without_torch()
@_explaining_compile_errors()
def bench(options: argparse.Namespace) -> int:
    _require_references(*parts.SOCKETS)
    from tilewise.moe.bench import run

    return run(options.model, _pack(options), options.max_tokens, options.throttle)


@without_torch()
@_explaining_compile_errors()
def record(options: argparse.Namespace) -> int:
    predict = _require_references("predict_experts")["predict_experts"]
    lines = options.prompts.read_text(encoding="utf-8", errors="replace").splitlines()
    from tilewise.moe import recording

    prompts = [line for line in lines if line.strip()]
    trace = recording.record(_pack(options), predict, prompts, options.max_tokens)
    trace.save(options.out)
    _say(f"{options.out}: the routing of {len(trace.ids)} tokens, from {len(prompts)} prompts.")
    return 0
