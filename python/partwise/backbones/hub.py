"""A Hugging Face vision model as a function from pixels to tokens."""

import inspect
import json
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from partwise import _core
from partwise._util.arrays import Array
from partwise.backbones.network import Network, Tokens
from partwise.backbones.weights import checksum, download
from partwise.errors import PartwiseError, first_line
from partwise.models.embedding import Identity

_NEEDED = ("*.safetensors", "preprocessor_config.json")
_OTHERS = ("config.json", "*.safetensors.index.json")
_PROBE_SIDE = 224


class HubNetwork(Network):
    """It is built from Transformers' own classes and safetensors, so no repository's code runs."""

    def __init__(self, name: str, revision: str | None = None) -> None:
        local = Path(name).is_dir()
        folder = Path(name).resolve() if local else download(name, revision, _NEEDED, *_OTHERS)
        # At half the width, bfloat16 is twice as fast where the processor multiplies it itself.
        capabilities = torch.cpu.get_capabilities()
        narrow = capabilities.get("avx512_bf16") or capabilities.get("amx_bf16")
        self._type = torch.bfloat16 if narrow else torch.float32
        try:
            self._model = _load(folder, self._type)
            settings = json.loads((folder / "preprocessor_config.json").read_bytes())
            scaled = settings.get("do_normalize", True)
            mean, spread = (settings["image_mean"], settings["image_std"]) if scaled else (0, 1)
        except Exception as error:  # Each architecture and library has errors of its own.
            raise PartwiseError(
                f"{name}: is no vision model with safetensors weights, a preprocessor_config.json "
                f"and an architecture that Transformers has ({first_line(error)})"
            ) from None
        self.identity = Identity(
            str(folder) if local else name,
            None if local else folder.name,
            checksum(folder.glob("*.safetensors")),
            tuple(np.broadcast_to(mean, 3).astype(float).tolist()),
            tuple(np.broadcast_to(spread, 3).astype(float).tolist()),
        )
        patch = getattr(self._model.config, "patch_size", None)
        self.stride = patch if isinstance(patch, int) and patch >= 8 else 32
        stretches = "interpolate_pos_encoding" in inspect.signature(self._model.forward).parameters
        self._options = {"interpolate_pos_encoding": True} if stretches else {}
        self._require_a_fixed_map()

    def _require_a_fixed_map(self) -> None:
        side = _PROBE_SIDE // self.stride * self.stride
        pixels = np.random.default_rng(0).integers(0, 256, (side, side, 3), np.uint8)
        first, second = self(pixels).maps[0], self(pixels).maps[0]
        if not np.isfinite(first).all():
            raise self._refusal("its files lack weights that it needs")
        if np.linalg.norm(first - second) > 0.01 * np.linalg.norm(first):
            raise self._refusal("its tokens are shuffled or masked at random")

    def _refusal(self, cause: str) -> PartwiseError:
        return PartwiseError(
            f"{self.identity.name}: gives no feature map ({cause}); choose another backbone, "
            "such as dinov2"
        )

    def __call__(self, pixels: Array) -> Tokens:
        values = (pixels / np.float32(255) - self.identity.mean) / self.identity.deviation
        batch = torch.from_numpy(values).permute(2, 0, 1)[None].to(self._type)
        before = torch.get_num_threads()
        torch.set_num_threads(_core.thread_count())
        try:
            with torch.inference_mode():
                output = self._model(pixel_values=batch, **self._options).last_hidden_state[0]
                states = output.float().numpy()
        except (ValueError, TypeError, AttributeError, RuntimeError, IndexError) as error:
            raise self._refusal(first_line(error)) from None
        finally:
            torch.set_num_threads(before)
        if states.ndim == 3:
            return Tokens.of(states.transpose(1, 2, 0))
        rows, columns = (side // self.stride for side in values.shape[:2])
        # A class token, a distillation token and any registers come first.
        config = self._model.config
        leading = 2 + (getattr(config, "num_register_tokens", 0) or 0)
        queries = any(hasattr(config, name) for name in ("num_queries", "num_detection_tokens"))
        if queries or states.ndim != 2 or not 0 <= len(states) - rows * columns <= leading:
            raise self._refusal("its tokens are no grid over the image")
        cells = states[-rows * columns :].reshape(rows, columns, -1)
        return Tokens((cells,), states[0].copy() if len(states) > rows * columns else None)


def _load(folder: Path, dtype: torch.dtype) -> Any:
    transformers.utils.logging.disable_progress_bar()
    verbosity = transformers.utils.logging.get_verbosity()
    transformers.utils.logging.set_verbosity_error()
    try:
        model, report = transformers.AutoModel.from_pretrained(
            folder,
            dtype=dtype,
            trust_remote_code=False,
            use_safetensors=True,
            local_files_only=True,
            output_loading_info=True,
        )
    finally:
        transformers.utils.logging.set_verbosity(verbosity)
    # Missing weights would be random. As NaN they show in the map, unless it needs none of them.
    for name, weights in model.state_dict().items():
        if name in report["missing_keys"] and weights.is_floating_point():
            weights.fill_(torch.nan)
    if model.config.model_type in ("dinov2", "dinov2_with_registers", "vit"):
        transformers.AttentionInterface.register("partwise", _attend_by_head)
        model.set_attn_implementation("partwise")
    return model.eval()


def _attend_by_head(
    module: Any, queries: Any, keys: Any, values: Any, *_: Any, scaling: float, **__: Any
) -> tuple[torch.Tensor, None]:
    """In bfloat16, products that fit the cache beat PyTorch's fused kernel threefold."""
    if queries.dtype != torch.bfloat16:
        fused = torch.nn.functional.scaled_dot_product_attention
        return fused(queries, keys, values, scale=scaling).transpose(1, 2).contiguous(), None
    keys = keys - keys.mean(2, keepdim=True)  # The same softmax, from products that round less.
    heads = zip(queries[0] * scaling, keys[0].contiguous(), values[0].contiguous(), strict=True)
    return torch.stack([(q @ k.T).softmax(-1) @ v for q, k, v in heads], dim=1)[None], None
