"""`tilewise moe`, as a user meets it: packing, generating, and all that can go wrong."""

import errno
import json
import os
import re
import shutil
import subprocess
import sys

import mlx.core as mx
import mlx_lm
import nbformat
import numpy as np
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from tilewise import catalog
from tilewise.cli import main
from tilewise.moe import bench, packing, parts, small, traces
from tilewise.moe.blob import Pack
from tilewise.moe.budget import Budget
from tilewise.saved_parts import saved_parts

PROMPT = "A prompt that needs more experts than the pool has rows."


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return small.write(tmp_path_factory.mktemp("tool") / "my model", "mixtral")


@pytest.fixture
def pack(model, tmp_path):
    return packing.pack(model, tmp_path / "pack")


@pytest.fixture
def generate(model, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    def run(*arguments, model=model):
        capsys.readouterr()
        common = ["--model", model, "--prompt", PROMPT, "--max-tokens", 8]
        status = main(["moe", "generate", *map(str, [*common, *arguments])])
        return status, *capsys.readouterr()

    return run


def assert_refused(result, message):
    status, text, errors = result
    assert (status, text) == (2, "")
    assert message in errors


def test_packs_once_and_gives_mlx_lms_text_at_any_memory(generate, model, tmp_path):
    mlx_lm.convert(str(model), tmp_path / "4 bits", quantize=True)
    loaded, tokenizer = mlx_lm.load(str(tmp_path / "4 bits"))
    expected = mlx_lm.generate(loaded, tokenizer, PROMPT, max_tokens=8) + "\n"
    status, text, figures = generate("--memory", "50%")
    assert (status, text) == (0, expected)
    assert "Packing experts: 100%" in figures
    assert "32 of 64 experts" in figures
    for memory, rows in {"132KB": 4, "0.25MiB": 8, "100%": 64, "1GB": 64}.items():
        status, text, figures = generate("--memory", memory)
        assert (status, text, "Packing" in figures) == (0, expected, False)
        assert f"{rows} of 64 experts" in figures
    assert generate(model=tmp_path / "4 bits")[1] == expected
    assert generate(model=next((tmp_path / "cache").rglob("my model-*/")))[1] == expected


def test_checkpoint_with_a_bfloat16_tensor_for_each_expert(generate, tmp_path):
    stacked, split = (small.write(tmp_path / name, "qwen3_moe") for name in ("stacked", "split"))
    weights = mx.load(str(stacked / "model.safetensors"))
    weights = {name: tensor.astype(mx.bfloat16) for name, tensor in weights.items()}
    mx.eval(weights)
    mx.save_safetensors(str(stacked / "model.safetensors"), weights)
    for name in [name for name in weights if "switch_mlp" in name]:
        for number, expert in enumerate(weights.pop(name)):
            weights[name.replace("switch_mlp", f"experts.{number}")] = expert
    mx.save_safetensors(str(split / "model.safetensors"), weights)
    status, text, _ = generate(model=split)
    assert (status, text) == (0, generate(model=stacked)[1])


def test_without_model_answers_it_says_so_and_gives_the_same_text(generate, monkeypatch):
    expected = generate()[1]
    monkeypatch.setattr(parts, "references", dict)
    status, text, figures = generate()
    assert (status, text) == (0, expected)
    assert "Plain baselines stand in" in figures
    assert main(["moe", "bench"]) == 2


def test_saved_answers_run_only_if_they_pass(generate, tmp_path):
    wrong = "def load_record(read, key, stride, buffers):\n    read(0, buffers)"
    cells = [
        wrong,
        catalog.find("LFUPolicy").reference + "print(1)",
        catalog.find("OwnedPool").stub,
    ]
    notebook = new_notebook(cells=[new_code_cell(cell) for cell in cells])
    nbformat.write(notebook, tmp_path / "16-memory.ipynb")
    assert list(saved_parts(tmp_path).entries) == ["LFUPolicy"]
    borrowing = saved_parts(tmp_path, borrow=True)
    assert borrowing.entries.keys() == parts.SOCKETS.keys()
    assert ["16", "`load_record`", "failed", "the model answer"] in borrowing.rows
    status, text, figures = generate("--parts", tmp_path)
    assert (status, text) == (0, generate()[1])
    assert re.search("`load_record` +failed +the baseline", figures)
    assert re.search("`LFUPolicy` +passed +yours", figures)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--memory", "1%"], "The least is 7%, or 132KB"),
        (["--memory", "131KB"], "too small"),
        (["--memory", "150%"], "more than all"),
        (["--memory", "half"], "such as 50%"),
        (["--memory", "50"], "such as 50%"),
        (["--prompt", ""], "is empty"),
        (["--prompt", "x" * 5000], "the model takes 4,096"),
        (["--model", "./nowhere"], "neither a folder nor"),
        (["--parts", "./nowhere"], "not a folder"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_option_is_refused(arguments, message, generate):
    assert_refused(generate(*arguments), message)


def test_kernel_that_mlx_cannot_compile_is_explained(generate, monkeypatch):
    def fail(*arguments, **options):
        raise RuntimeError('Failed to compile kernel: cannot open source file "crt/mma.h"\nmore')

    monkeypatch.setattr(mx, "gather_qmm", fail)
    assert_refused(generate(), "CUDA_HOME")


def test_pool_larger_than_the_machine_is_refused(pack):
    huge = Pack(**vars(pack) | {"experts": 10**12})
    with pytest.raises(catalog.UserError, match="the largest pool"):
        Budget.parse("50%").rows(huge)


def test_model_that_cannot_be_packed_is_refused(generate, tmp_path):
    assert_refused(generate(model=tmp_path), "mlx-lm cannot load")
    assert_refused(generate(model=small.write(tmp_path / "dense", "llama")), "no layers of experts")
    cut = small.write(tmp_path / "cut")
    os.truncate(cut / "model.safetensors", 1_000_000)
    assert_refused(generate(model=cut), "mlx-lm cannot load")
    assert not list((tmp_path / "cache").rglob("experts.blob"))


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def swap_layers(pack):
    data = pack.blob.read_bytes()
    pack.blob.write_bytes(data[len(data) // 2 :] + data[: len(data) // 2])


def flip_a_bit_of_each_record(pack):
    data = np.fromfile(pack.blob, np.uint8)
    data[100 :: pack.stride] ^= 1
    data.tofile(pack.blob)


DAMAGE = {
    "should have": lambda pack: os.truncate(pack.blob, pack.blob.stat().st_size - 1),
    "experts.blob is missing": lambda pack: pack.blob.unlink(),
    "pack.json is missing": lambda pack: (pack.folder / "pack.json").unlink(),
    "is not what was packed": swap_layers,
    "of layer 0 is not": flip_a_bit_of_each_record,
    "format is 2": lambda pack: edit(pack.folder / "pack.json", '"format": 1', '"format": 2'),
    "pack.json is damaged": lambda pack: edit(pack.folder / "pack.json", "uint32", "int32"),
    "config.json has changed": lambda pack: edit(pack.folder / "config.json", "10000", "500"),
    "model.safetensors has": lambda pack: os.truncate(pack.folder / "model.safetensors", 9),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_damaged_pack_is_refused_until_packed_again(message, generate, pack):
    DAMAGE[message](pack)
    assert_refused(generate("--pack", pack.folder), message)
    assert generate("--pack", pack.folder, "--repack")[0] == 0


def test_pack_of_another_model_is_refused(generate, pack, tmp_path):
    other = small.write(tmp_path / "other", "mixtral", seed=1)
    assert_refused(generate("--pack", pack.folder, model=other), "was not made from")


def test_packing_destroys_nothing_of_the_users(generate, model, pack, tmp_path):
    assert_refused(generate("--pack", model, "--repack"), "neither a pack nor empty")
    (pack.folder / "notes.txt").write_text("mine")
    assert_refused(generate("--pack", pack.folder, "--repack"), "notes.txt")
    assert (pack.folder / "notes.txt").read_text() == "mine"
    assert generate("--pack", pack.folder)[0] == 0


def test_full_disk_is_an_error_and_leaves_nothing(generate, tmp_path, monkeypatch):
    def no_space(*arguments):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", no_space)
        assert_refused(generate("--pack", tmp_path / "pack"), "No space left")
    usage = shutil.disk_usage(tmp_path)._replace(free=500_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    assert_refused(generate("--pack", tmp_path / "pack"), "has 0.5 MB free")
    assert [path.name for path in tmp_path.iterdir()] == [".pack.lock"]


def test_pack_that_was_killed_is_started_afresh(generate, model, tmp_path):
    killed_halfway = (
        "import os, sys; from tilewise.cli import main; "
        "os.fsync = lambda file: os.kill(os.getpid(), 9); main(sys.argv[1:])"
    )
    arguments = ["moe", "generate", "--model", model, "--pack", tmp_path / "pack", "--prompt", "a"]
    run = subprocess.run([sys.executable, "-c", killed_halfway, *arguments], capture_output=True)
    assert run.returncode == -9
    assert not (tmp_path / "pack").exists()
    assert generate("--pack", tmp_path / "pack")[0] == 0
    assert not list(tmp_path.glob("*unfinished"))


def test_packing_holds_about_one_layer_of_experts(tmp_path):
    source = small.write(tmp_path / "deep", num_hidden_layers=20)
    mx.reset_peak_memory()
    before = mx.get_active_memory()
    made = packing.pack(source, tmp_path / "pack")
    assert mx.get_peak_memory() - before < made.blob.stat().st_size / 2
    assert made.switches[10].startswith("model.layers.10.")
    assert json.loads((made.folder / "pack.json").read_text())["format"] == 1


def test_record_writes_a_trace(model, pack, tmp_path):
    (tmp_path / "prompts.txt").write_text("one\n\ntwo\n")
    files = [tmp_path / "prompts.txt", tmp_path / "trace.npz"]
    assert (
        main(["moe", "record", "--model", *map(str, [pack.folder, *files]), "--max-tokens=3"]) == 0
    )
    assert traces.load(files[1]).starts.tolist() == [0, 3]


def test_bench_runs_every_contender_and_compares_their_tokens(model, pack, capsys, monkeypatch):
    idle = bench.peak_memory
    monkeypatch.setattr(bench, "_alone", lambda work, *given: 0 if work is idle else work(*given))
    arguments = ["--model", str(model), "--pack", str(pack.folder), "--max-tokens=4"]
    assert main(["moe", "bench", *arguments]) == 0
    rows = [line.strip("| ").split(" | ") for line in capsys.readouterr().out.splitlines()]
    measured = [row for row in rows if len(row) == 8][1:]
    assert [(row[0], row[-1]) for row in measured] == [(c.kind, "yes") for c in bench.CONTENDERS]
    assert measured[2][5] == "16"  # with no cache, a token reads each of its experts
