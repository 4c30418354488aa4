"""The named backbones as ONNX graphs, put together from their published weights.

Each takes RGB in 0..255 as 1 x 3 x rows x columns, and gives 1 x rows x columns x channels.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from partwise._util.arrays import Array
from partwise.models.embedding import IMAGENET_DEVIATION, IMAGENET_MEAN

Weights = Mapping[str, Array]
_RUNTIME = "com.microsoft"


class _Graph:
    """Each call adds an operator, whose inputs are the results of others, or constants."""

    def __init__(self) -> None:
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        names = [one if isinstance(one, str) else self._constant(one) for one in inputs]
        output = f"value {len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def _constant(self, value: Any) -> str:
        array, name = np.asarray(value), f"constant {len(self._constants)}"
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        self._constants.append(numpy_helper.from_array(array, name))
        return name

    def standardised_pixels(self) -> str:
        mean, deviation = 255 * np.reshape([IMAGENET_MEAN, IMAGENET_DEVIATION], (2, 3, 1, 1))
        return self("Mul", self("Sub", "pixels", mean), 1 / deviation)

    def serialised(self, outputs: Sequence[str]) -> bytes:
        pixels = helper.make_tensor_value_info("pixels", TensorProto.FLOAT, [1, 3, "h", "w"])
        results = [helper.make_tensor_value_info(one, TensorProto.FLOAT, None) for one in outputs]
        graph = helper.make_graph(self._nodes, "backbone", [pixels], results, self._constants)
        versions = [helper.make_opsetid("", 17), helper.make_opsetid(_RUNTIME, 1)]
        return helper.make_model(graph, opset_imports=versions, ir_version=8).SerializeToString()


def mobilenet(weights: Weights) -> bytes:
    """MobileNetV3-large (Howard et al., 2019), with the outputs of its stages 2, 4, 5 and 6."""
    op = _Graph()

    def convolve(x: str, name: str, norm: str, stride: int = 1) -> str:
        """With the batch normalisation folded in."""
        kernel = weights[f"{name}.weight"]
        gain = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
        return op(
            "Conv",
            x,
            kernel * gain[:, None, None, None],
            weights[f"{norm}.bias"] - gain * weights[f"{norm}.running_mean"],
            strides=[stride] * 2,
            pads=[kernel.shape[-1] // 2] * 4,
            group=len(kernel) if kernel.shape[1] == 1 else 1,
        )

    def excite(x: str, name: str) -> str:
        gate = op("GlobalAveragePool", x)
        for step in (f"{name}.conv_reduce", f"{name}.conv_expand"):
            gate = op("Conv", gate, weights[f"{step}.weight"], weights[f"{step}.bias"])
            gate = op("Relu", gate) if "reduce" in step else op("HardSigmoid", gate, alpha=1 / 6)
        return op("Mul", x, gate)

    def block(x: str, name: str, activation: str, stride: int) -> str:
        x = op(activation, convolve(x, f"{name}.conv_pw", f"{name}.bn1"))
        x = op(activation, convolve(x, f"{name}.conv_dw", f"{name}.bn2", stride))
        x = excite(x, f"{name}.se") if f"{name}.se.conv_reduce.bias" in weights else x
        return convolve(x, f"{name}.conv_pwl", f"{name}.bn3")

    x = op("HardSwish", convolve(op.standardised_pixels(), "conv_stem", "bn1", 2))
    first = op("Relu", convolve(x, "blocks.0.0.conv_dw", "blocks.0.0.bn1"))
    stages = [op("Add", x, convolve(first, "blocks.0.0.conv_pw", "blocks.0.0.bn2"))]
    for stage, (blocks, stride) in enumerate([(2, 2), (3, 2), (4, 2), (2, 1), (3, 2)], 1):
        activation = "Relu" if stage < 3 else "HardSwish"
        x = block(stages[-1], f"blocks.{stage}.0", activation, stride)
        for number in range(1, blocks):
            x = op("Add", x, block(x, f"blocks.{stage}.{number}", activation, 1))
        stages.append(x)
    stages.append(op("HardSwish", convolve(x, "blocks.6.0.conv", "blocks.6.0.bn1")))
    return op.serialised([op("Transpose", stages[i], perm=[0, 2, 3, 1]) for i in (2, 4, 5, 6)])


def dinov2(weights: Weights, quantised: bool = True) -> bytes:
    """DINOv2-small (Oquab et al., 2023): its map, and its class token.

    With its products in bytes, it takes half the time.
    """
    op, width, heads, layers, patch, side = _Graph(), 384, 6, 12, 14, 37

    def pair(name: str) -> tuple[Array, Array]:
        return weights[f"{name}.weight"], weights[f"{name}.bias"]

    def normalise(x: str, name: str) -> str:
        return op("LayerNormalization", x, *pair(name), epsilon=1e-6)

    def linear(x: str, name: str, gains: str | None = None) -> str:
        matrix, bias = pair(name)
        if gains:
            matrix, bias = matrix * weights[gains][:, None], bias * weights[gains]
        if not quantised:
            return op("Add", op("MatMul", x, matrix.T), bias)
        # Seven bits, or AVX2's products of bytes would overflow.
        steps = np.abs(matrix).max(axis=1) / 63 + 1e-20
        codes = np.rint(matrix.T / steps).astype(np.int8)
        return op("DynamicQuantizeMatMul", x, codes, steps, "", bias, domain=_RUNTIME)

    embedding = pair("embeddings.patch_embeddings.projection")
    cells = op("Conv", op.standardised_pixels(), *embedding, strides=[patch] * 2)
    positions, shape = weights["embeddings.position_embeddings"][0], op("Shape", cells)

    def interpolation(axis: int) -> str:
        """As a matrix. Resizing every channel would take a third of the network's time."""
        size = op("Concat", op("Gather", shape, [axis]), [side], axis=0)
        return op("Resize", np.eye(side), "", "", size, mode="cubic")

    rows = op("MatMul", interpolation(2), positions[1:].reshape(side, -1))
    places = op("MatMul", interpolation(3), op("Reshape", rows, [-1, side, width]))
    x = op("Reshape", op("Add", op("Transpose", cells, perm=[0, 2, 3, 1]), places), [1, -1, width])
    x = op("Concat", weights["embeddings.cls_token"] + positions[0], x, axis=1)
    for name in (f"encoder.layer.{number}" for number in range(layers)):
        y = normalise(x, f"{name}.norm1")
        inputs = (linear(y, f"{name}.attention.attention.{n}") for n in ("query", "key", "value"))
        y = op("MultiHeadAttention", *inputs, num_heads=heads, domain=_RUNTIME)
        x = op(
            "Add", x, linear(y, f"{name}.attention.output.dense", f"{name}.layer_scale1.lambda1")
        )
        y = op("Gelu", linear(normalise(x, f"{name}.norm2"), f"{name}.mlp.fc1"), domain=_RUNTIME)
        x = op("Add", x, linear(y, f"{name}.mlp.fc2", f"{name}.layer_scale2.lambda1"))
    x = normalise(x, "layernorm")
    cells = op("Reshape", op("Slice", x, [1], [2**31], [1]), op("Gather", shape, [0, 2, 3, 1]))
    return op.serialised([cells, op("Gather", x, 0, axis=1)])
