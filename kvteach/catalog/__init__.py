"""Models and devices by name."""

import json
from functools import partial
from pathlib import Path
from typing import Any

from kvteach.catalog.devices import device_names, load_device
from kvteach.errors import look_up
from kvteach.layers import Attention, Latent, Layer, Recurrent
from kvteach.model import Model

__all__ = ["catalog_config", "device_names", "load_device", "load_model", "model_names"]

_MODELS = json.loads(Path(__file__).with_name("models.json").read_bytes())


def _heads(layers: int, query_heads: int, kv_heads: int, head_dim: int, **more: Any) -> list[Layer]:
    return layers * [Attention(query_heads=query_heads, kv_heads=kv_heads, head_dim=head_dim, **more)]


def _latent(layers: int, query_heads: int, indexer_dim: int = 0) -> list[Layer]:
    return layers * [Latent(query_heads=query_heads, rank=512, rope_dim=64, indexer_dim=indexer_dim)]


_mamba2 = partial(Recurrent.mamba2, head_dim=64, state=128, groups=8, kernel=4)
_delta = partial(Recurrent.gated_delta, key_heads=16, key_dim=128, value_dim=128, kernel=4)
_kda = partial(Recurrent.kda, head_dim=128, kernel=4)
_LAYERS: dict[str, list[Any]] = {
    "llama-2-7b": _heads(32, 32, 32, 128),
    "llama-3-8b": _heads(32, 32, 8, 128),
    "llama-3.1-8b": _heads(32, 32, 8, 128),
    "llama-3-70b": _heads(80, 64, 8, 128),
    "gemma-7b": _heads(28, 16, 16, 256),
    "falcon-7b": _heads(32, 71, 1, 64),
    "falcon-40b": _heads(60, 128, 8, 64),
    "mistral-7b-v0.1": _heads(32, 32, 8, 128, window=4096),
    "qwen2.5-7b": _heads(28, 28, 4, 128),
    "nemotron-3-ultra": 48 * [_mamba2(heads=256)] + 48 * [Layer()] + _heads(12, 64, 2, 128),
    "gpt2": _heads(12, 12, 12, 64),
    "smollm2-135m": _heads(30, 9, 3, 64),
    "olmo-2-7b": _heads(32, 32, 32, 128),
    "qwen3-32b": _heads(64, 64, 8, 128),
    "mixtral-8x7b": _heads(32, 32, 8, 128),
    "qwen3-235b-a22b": _heads(94, 64, 4, 128),
    "mistral-7b-v0.3": _heads(32, 32, 8, 128),
    "phi-3-mini-4k": _heads(32, 32, 32, 96, window=2047),
    "gemma-2-9b": _heads(21, 16, 8, 256, window=4096) + _heads(21, 16, 8, 256),
    "gemma-3-1b": _heads(22, 4, 1, 256, window=512) + _heads(4, 4, 1, 256),
    "gemma-3-27b": _heads(52, 32, 16, 128, window=1024) + _heads(10, 32, 16, 128),
    "gemma-4-e2b": _heads(12, 8, 1, 256, window=512) + _heads(3, 8, 1, 512) + _heads(20, 8, 1, 256, shared=True),
    "gpt-oss-20b": _heads(12, 64, 8, 64, window=128) + _heads(12, 64, 8, 64),
    "llama-4-scout": _heads(36, 40, 8, 128, window=8192, chunked=True) + _heads(12, 40, 8, 128),
    "mimo-v2-flash": _heads(9, 64, 4, 192, v_head_dim=128) + _heads(39, 64, 8, 192, v_head_dim=128, window=128),
    "deepseek-v2-lite": _latent(27, 16),
    "deepseek-v3": _latent(61, 128),
    "deepseek-v3.2": _latent(61, 128, 128),
    "kimi-k2": _latent(61, 64),
    "kimi-k3": 69 * [_kda(heads=96)] + _latent(24, 96),
    "kimi-linear-48b": 20 * [_kda(heads=32)] + _latent(7, 32),
    "jamba-1.5-mini": 28 * [Recurrent.mamba(inner=8192, state=16, kernel=4)] + _heads(4, 32, 8, 128),
    "qwen3-next-80b": 36 * [_delta(value_heads=32)] + _heads(12, 16, 2, 256),
    "qwen3.5-27b": 48 * [_delta(value_heads=48)] + _heads(16, 24, 4, 256),
    "nemotron-3-nano": 23 * [_mamba2(heads=64)] + 23 * [Layer()] + _heads(6, 32, 2, 128),
    "lfm2-8b-a1b": 18 * [Recurrent.convolution(channels=2048, kernel=3)] + _heads(6, 32, 8, 64),
    "mamba-130m": 24 * [Recurrent.mamba(inner=1536, state=16, kernel=4)],
}
_LIMITS = {"falcon-7b": 2048, "falcon-40b": 2048, "gemma-3-27b": 131_072, "gpt2": 1024, "kimi-linear-48b": 1_048_576}


def model_names() -> list[str]:
    """The names that `load_model` knows."""
    return list(_MODELS)


def catalog_config(name: str) -> dict[str, Any]:
    """The architecture fields of a catalog model's config.json."""
    return dict(look_up(name, _MODELS, "model")["config"])


def load_model(source: str) -> Model:
    """Find a model by name."""
    key = look_up(source, {key: key for key in _MODELS}, "model")
    entry, config = _MODELS[key], catalog_config(key)
    limit = _LIMITS.get(key) or config.get("text_config", config).get("max_position_embeddings")
    return Model(entry["name"], _LAYERS[key], entry["parameters"], limit, entry["source"])
