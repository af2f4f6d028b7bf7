"""The frame, on small seeded models and on recorded routing."""

import errno
import random
import threading
from dataclasses import replace
from unittest.mock import Mock

import mlx.core as mx
import mlx_lm
import numpy as np
import pytest
from mlx_lm.utils import load_model, quantize_model

from tilewise.catalog import UserError
from tilewise.moe import baselines, packing, parts, readers, recording, small, traces
from tilewise.moe.cache import Settings
from tilewise.moe.model import Engine, generate, resident
from tilewise.moe.parts import Parts
from tilewise.moe.readers import Timing
from tilewise.moe.replay import replay
from tilewise.pictures.moe import hit_rates, timeline

REFERENCES = parts.references()
FINISHED = Parts.of(REFERENCES)
PROMPT = list(range(40, 64))
SIDE = Settings(16, "side", spare_rows=4, guesses=4, overlap=True)
# A GPU picks its kernel by the size of the batch, so only a CPU's logits are equal bit for bit.
TOLERANCE = 0 if mx.default_device() == mx.cpu else 2e-3
BEYOND_THE_THREE = {
    "gpt_oss": {  # biases, and an activation of its own
        "num_local_experts": 16,
        "head_dim": 64,
        "sliding_window": 8,
    },
    "olmoe": {"num_experts": 16},  # flattens its tokens before the switch
}


@pytest.fixture(scope="module")
def pack(tmp_path_factory):
    return small.packed(tmp_path_factory.mktemp("small"))


def logits(model):
    """Of a prompt that needs nearly every expert, and then of single tokens."""
    cache = mlx_lm.models.cache.make_prompt_cache(model)
    steps = [PROMPT, [7], [200], [7], [31]]
    return np.concatenate([np.array(model(mx.array([step]), cache=cache)[0]) for step in steps])


@pytest.fixture(scope="module")
def expected(pack):
    return logits(resident(pack))


def assert_right(engine, expected):
    with engine:
        np.testing.assert_allclose(logits(engine.model), expected, rtol=0, atol=TOLERANCE)
    assert engine.wrong_rows() == []


def test_every_socket_has_a_model_answer():
    assert REFERENCES.keys() == parts.SOCKETS.keys()


@pytest.mark.parametrize("family", [*small.FAMILIES, *BEYOND_THE_THREE])
def test_family_matches_mlx_lm_quantizing_it_alone(family, tmp_path):
    source = small.write(tmp_path / "model", family, **BEYOND_THE_THREE.get(family, {}))
    model, config = load_model(source)
    quantize_model(model, config, 64, 4, quant_predicate=packing.quantization_rule(model))
    made = packing.pack(source, tmp_path / "pack")
    predict = Mock(wraps=FINISHED.predict)
    engine = Engine(made, replace(FINISHED, predict=predict), SIDE)
    assert list(engine.generate(PROMPT, 6)) == list(generate(model, PROMPT, 6))
    assert_right(engine, logits(model))
    assert predict.called  # so its routers were found
    assert engine.report().prefetched > engine.report().guessed / 3  # chance is a quarter


@pytest.mark.parametrize("timing", [None, Timing()], ids=["threads", "virtual"])
@pytest.mark.parametrize("prefetch", ["none", "pages", "staging", "side"])
@pytest.mark.parametrize("rows", [5, 9, 32, 68])
def test_logits_do_not_depend_on_memory(rows, prefetch, timing, pack, expected):
    settings = replace(SIDE, rows=rows, prefetch=prefetch, overlap=rows != 9, streams=1 + rows % 4)
    assert_right(Engine(pack, FINISHED, settings, timing=timing), expected)


@pytest.mark.parametrize("entry", parts.SOCKETS)
def test_each_part_works_alone_and_can_be_done_without(entry, pack, expected):
    prefetch = {"Staging": "staging", "pages_to_warm": "pages"}.get(entry, "side")
    others = {name: part for name, part in REFERENCES.items() if name != entry}
    for entries in ({entry: REFERENCES[entry]}, others):
        settings = replace(SIDE, prefetch=prefetch, pinned=[3, 20])
        assert_right(Engine(pack, Parts.of(entries), settings, timing=Timing()), expected)


def test_short_reads_and_failed_guesses_are_survived(pack, expected):
    chance = random.Random(0)

    def flaky_side(rows):
        side = REFERENCES["SideRegion"](rows)
        reserve = side.reserve
        side.reserve = lambda key, protected: guessed.add(key) or reserve(key, protected)
        return side

    guessed, failed = set(), set()
    with pack.reading() as read:

        def poor_read(offset, buffers):
            key = offset // pack.stride
            if key in guessed - failed:
                failed.add(key)
                raise OSError(errno.EIO, "Input/output error")
            return read(offset, [buffers[0][: chance.randint(1, 5000)]])

        # So fast a disk that each guess has failed before its layer begins.
        chosen, timing = replace(FINISHED, side=flaky_side), Timing(read=0.001)
        assert_right(Engine(pack, chosen, SIDE, poor_read, timing), expected)
    assert failed


@pytest.mark.parametrize("chosen", [Parts(), FINISHED], ids=["baselines", "finished"])
@pytest.mark.parametrize("fault", ["error", "end of file", "other bytes"])
def test_failed_read_is_an_error_and_the_engine_stays_stopped(fault, chosen, pack):
    with pack.reading() as read:

        def failing(offset, buffers):
            if offset < 2 * pack.experts * pack.stride:
                return read(offset, buffers)
            if fault == "error":
                raise OSError(errno.EIO, "Input/output error")
            return 0 if fault == "end of file" else read(offset % pack.stride, buffers)

        with Engine(pack, chosen, SIDE, failing) as engine:
            with pytest.raises(UserError, match=r"expert \d+ of layer 2"):
                next(engine.generate(PROMPT, 2))
            with pytest.raises(UserError, match="Make a new one"):
                next(engine.generate(PROMPT, 2))


def test_disk_that_never_answers_is_given_up_on(pack, monkeypatch):
    monkeypatch.setattr(readers, "PATIENCE", 0.05)
    released = threading.Event()
    engine = Engine(pack, FINISHED, SIDE, lambda offset, buffers: released.wait() and 0)
    with pytest.raises(UserError, match="has not answered"), engine:
        next(engine.generate(PROMPT, 1))
    released.set()


def test_closing_ends_the_threads(pack):
    before = set(threading.enumerate())
    with Engine(pack, FINISHED, SIDE):
        workers = set(threading.enumerate()) - before
    for worker in workers:
        worker.join(10)
    assert len(workers) == SIDE.workers
    assert not any(worker.is_alive() for worker in workers)


class StuckQueue(baselines.FirstComeQueue):
    def finish(self, ticket):
        pass


def all_in_row_zero(keys, side, main, free, policy):
    return [0] * len(keys), [(keys[0], 0)]


def one_row_for_all(keys, side, main, free, policy):
    return [0] * len(keys), [(key, 0) for key in keys]


@pytest.mark.parametrize(
    ("faulty", "message"),
    [
        ({"queue": StuckQueue}, "offers none"),
        ({"demand": all_in_row_zero}, "is in row 0, but"),
        ({"demand": one_row_for_all}, "still being written"),
    ],
)
def test_faulty_part_is_an_error_and_not_a_wrong_token_or_a_hang(faulty, message):
    with pytest.raises(UserError, match=message):
        replay(traces.public().head(1), replace(FINISHED, **faulty), Settings(32))


def test_pool_that_moves_is_seen_by_the_check_of_rows(pack):
    class Moved(REFERENCES["OwnedPool"]):
        def select(self, rows):
            weights, slots = super().select(rows)
            return {name: mx.zeros_like(array) for name, array in weights.items()}, slots

    with Engine(pack, replace(FINISHED, pool=Moved), Settings(4)) as engine:
        next(engine.generate([1], 1))
    assert len(engine.wrong_rows()) == 4


@pytest.mark.parametrize(
    "fields", [{"rows": 0}, {"spare_rows": 8}, {"prefetch": "all"}, {"workers": 0}, {"guesses": -1}]
)
def test_senseless_settings_are_refused(fields):
    with pytest.raises(UserError):
        Settings(**{"rows": 8} | fields)


def test_any_settings_serve_every_use_from_its_own_row():
    """The frame raises an error if a row is used early, or written twice at once."""
    chance = random.Random(0)
    rankings = np.random.default_rng(0).random((2, 20, 3, 6)).argsort()
    trace = traces.Trace(rankings[0, ..., :4], rankings[1], 6, np.array([0]))
    for _ in range(200):
        spare, pinned = chance.randrange(6), chance.sample(range(18), chance.randrange(3))
        settings = Settings(
            rows=spare + len(pinned) + chance.randint(1, 12),
            prefetch=chance.choice(["none", "pages", "staging", "side"]),
            spare_rows=spare,
            guesses=chance.randrange(7),
            workers=chance.randint(1, 4),
            speculative_cap=chance.randrange(4),
            pinned=pinned,
            keep=chance.random() < 0.9,
            overlap=chance.random() < 0.5,
        )
        chosen = Parts.of({n: part for n, part in REFERENCES.items() if chance.random() < 0.8})
        report = replay(trace, chosen, settings, Timing(read=chance.choice([0.01, 0.25, 3])))
        computed = [key for e in report.events if e.kind == "experts" for key in e.keys]
        assert sorted(computed) == sorted(key for step in trace.steps() for key in step)


def test_virtual_clock_adds_up():
    trace = traces.public().head(2)
    cold = replay(trace, FINISHED, Settings(8, keep=False))
    assert (cold.misses, cold.reads, cold.hits) == (384, 384, 0)
    assert (cold.elapsed, cold.stalled) == pytest.approx((48 * 3.0, 48 * 2.0))
    overlapped = replay(trace, FINISHED, Settings(8, keep=False, overlap=True))
    assert overlapped.elapsed == pytest.approx(48 * (0.2 + 8 * 0.25 + 0.1))
    roomy = replay(trace, FINISHED, Settings(trace.records))
    assert roomy.reads == len({key for step in trace.steps() for key in step})


def test_each_mechanism_saves_simulated_time():
    trace, base = traces.public().head(24), Settings(192, spare_rows=8, guesses=6)
    reports = [
        replay(trace, FINISHED, replace(base, **changes))
        for changes in (
            {"keep": False},
            {},
            {"prefetch": "staging"},
            {"prefetch": "side"},
            {"prefetch": "side", "overlap": True},
        )
    ]
    times = [report.elapsed for report in reports]
    assert times == sorted(set(times), reverse=True)
    assert {report.uses for report in reports} == {trace.ids.size}
    assert replay(trace, FINISHED, replace(base, prefetch="pages")).elapsed < times[1]


def test_recording_puts_each_guess_at_the_layer_that_it_is_about(pack, tmp_path):
    recording.record(pack, REFERENCES["predict_experts"], ["a", "bc"], 10).save(tmp_path / "t.npz")
    trace = traces.load(tmp_path / "t.npz")
    assert (trace.ids.shape, trace.starts.tolist()) == ((20, 4, 4), [0, 10])
    assert (trace.guesses[:, 0] == -1).all()
    caught = (trace.ids[:, 1:, :, None] == trace.guesses[:, 1:, None, :4]).any(-1)
    assert caught.mean() > 0.5  # chance gives 0.25


def test_pictures_show_the_run_and_keep_names_as_text():
    report = replay(traces.public().head(1), FINISHED, Settings(8, keep=False))
    drawn = timeline({"<b>cold": report}, layers=range(2))
    assert drawn.text == "<b>cold: 6.00 simulated units, 67% of it waiting for the disk."
    assert drawn.html.count("<title>read on demand") == 16 + 1  # and the legend's
    assert "<b>" not in drawn.html + hit_rates({"<b>": {0.5: 0.7}}).html
    with pytest.raises(UserError, match="no record"):
        timeline(report, token=5)
