"""A small seeded model of each family. It talks nonsense, by the same code as the real one."""

import json
import string
from importlib import import_module
from pathlib import Path
from typing import Any

import mlx.core as mx
import numpy as np
from mlx.utils import tree_flatten
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from tilewise.moe.blob import Pack
from tilewise.moe.packing import pack

# Two groups wide: on an H100, MLX gives a matrix of one group a kernel that real models never use,
# and which fails to compile where CUDA's headers are incomplete.
LAYERS, EXPERTS, TOP_K, WIDTH = 4, 16, 4, 128
_ALPHABET = sorted(pre_tokenizers.ByteLevel.alphabet())
_COMMON = {
    "hidden_size": WIDTH,
    "intermediate_size": 128,
    "num_hidden_layers": LAYERS,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "num_experts_per_tok": TOP_K,
    "rms_norm_eps": 1e-6,
    "rope_theta": 10000.0,
    "max_position_embeddings": 4096,
    "tie_word_embeddings": False,
    "vocab_size": 256,  # a token is a byte
}
FAMILIES: dict[str, dict[str, Any]] = {
    "granitemoe": {
        "num_local_experts": EXPERTS,
        "attention_bias": False,
        "attention_multiplier": 0.18,
        "embedding_multiplier": 8.0,
        "residual_multiplier": 0.5,
        "logits_scaling": 1.0,
    },
    "qwen3_moe": {
        "num_experts": EXPERTS,
        "moe_intermediate_size": 128,
        "head_dim": 64,
        "decoder_sparse_step": 1,
        "mlp_only_layers": [1],  # a dense layer between the others, as some real ones have
        "norm_topk_prob": True,
    },
    "mixtral": {"num_local_experts": EXPERTS},
}


def write(folder: Path, family: str = "granitemoe", seed: int = 0, **changes: Any) -> Path:
    """Writes a folder that mlx-lm can load. `changes` override entries of its config.json."""
    config = {"model_type": family} | _COMMON | FAMILIES.get(family, {}) | changes
    architecture = import_module(f"mlx_lm.models.{family}")
    model = architecture.Model(architecture.ModelArgs.from_dict(config))
    generator = np.random.default_rng(seed)
    weights = {}
    for name, tensor in tree_flatten(model.parameters()):
        noise = generator.standard_normal(tensor.shape, np.float32)
        is_norm = "norm" in name
        weights[name] = mx.array(1 + noise / 8 if is_norm else noise / tensor.shape[-1] ** 0.5)
    # So that it babbles in letters, and not in bytes that no screen can show.
    legible = [letter in string.ascii_lowercase + "Ġ" for letter in _ALPHABET]  # Ġ is the space
    weights["lm_head.weight"] *= mx.where(mx.array(legible), 1, 0.1)[:, None]
    folder.mkdir(parents=True, exist_ok=True)
    mx.save_safetensors(str(folder / "model.safetensors"), weights)
    (folder / "config.json").write_text(json.dumps(config))
    _write_tokenizer(folder)
    return folder


def _write_tokenizer(folder: Path) -> None:
    tokenizer = Tokenizer(models.BPE({letter: n for n, letter in enumerate(_ALPHABET)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.save(str(folder / "tokenizer.json"))
    settings = {"tokenizer_class": "PreTrainedTokenizerFast"}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))


def packed(folder: Path, seed: int = 0, family: str = "granitemoe") -> Pack:
    """Writes the model to `folder`/model, and its pack to `folder`/pack."""
    return pack(write(folder / "model", family, seed), folder / "pack", again=True)
