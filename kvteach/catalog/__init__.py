"""Models and devices by name."""

from kvteach.catalog.devices import device_names, load_device
from kvteach.errors import look_up
from kvteach.layers import Attention, Layer, Recurrent
from kvteach.model import Model

__all__ = ["device_names", "load_device", "load_model", "model_names"]


def _attention(layers: int, query_heads: int, kv_heads: int, head_dim: int, window: int | None = None) -> list[Layer]:
    return layers * [Attention(query_heads=query_heads, kv_heads=kv_heads, head_dim=head_dim, window=window)]


_MAMBA = Recurrent.mamba2(heads=256, head_dim=64, state=128, groups=8, kernel=4)
_MODELS = {
    "llama-2-7b": Model("Llama 2 7B", _attention(32, 32, 32, 128), 6_738_415_616, 4096),
    "llama-3-8b": Model("Llama 3 8B", _attention(32, 32, 8, 128), 8_030_261_248, 8192),
    "llama-3.1-8b": Model("Llama 3.1 8B", _attention(32, 32, 8, 128), 8_030_261_248, 131_072),
    "llama-3-70b": Model("Llama 3 70B", _attention(80, 64, 8, 128), 70_553_706_496, 8192),
    "gemma-7b": Model("Gemma 7B", _attention(28, 16, 16, 256), 8_537_680_896, 8192),
    "falcon-7b": Model("Falcon 7B", _attention(32, 71, 1, 64), 6_921_720_704, 2048),
    "falcon-40b": Model("Falcon 40B", _attention(60, 128, 8, 64), 41_303_293_952, 2048),
    "mistral-7b-v0.1": Model("Mistral 7B v0.1", _attention(32, 32, 8, 128, 4096), 7_241_732_096, 32_768),
    "qwen2.5-7b": Model("Qwen 2.5 7B", _attention(28, 28, 4, 128), 7_615_616_512, 32_768),
    "nemotron-3-ultra": Model("Nemotron 3 Ultra", _attention(12, 64, 2, 128) + 48 * [_MAMBA], 549_308_968_960, 262_144),
}


def model_names() -> list[str]:
    """The names that `load_model` knows."""
    return list(_MODELS)


def load_model(source: str) -> Model:
    """Find a model by name."""
    return look_up(source, _MODELS, "model")
