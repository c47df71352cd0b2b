"""Write int8 .tflite files with seeded weights, without TensorFlow.

Scales are chosen so that outputs spread over int8 instead of saturating.
"""

import math
from dataclasses import dataclass

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

ACTIVATIONS = {None: 0, "relu": 1, "relu1": 2, "relu6": 3}


def packed(model: schema.ModelT) -> bytes:
    packer = flatbuffers.Builder()
    packer.Finish(model.Pack(packer), b"TFL3")
    return bytes(packer.Output())


@dataclass(frozen=True)
class Value:
    """A tensor. `spread` is the typical distance of its bytes from the zero point."""

    index: int
    shape: tuple[int, ...]
    scale: float
    zero_point: int
    spread: float = 50


class Builder:
    """Each method adds an operator and returns its output. `wild` makes the numbers extreme."""

    def __init__(self, shape, *, seed=0, wild=False):
        self.rng, self.wild = np.random.default_rng(seed), wild
        self.graph = schema.SubGraphT(tensors=[], operators=[])
        self.model = schema.ModelT(
            version=3, operatorCodes=[], subgraphs=[self.graph], buffers=[schema.BufferT()]
        )
        self.input = self.value(shape, self.rng.uniform(0.02, 0.08))

    def finish(self, output) -> bytes:
        self.graph.inputs, self.graph.outputs = [self.input.index], [output.index]
        return packed(self.model)

    def tensor(self, shape, kind, scales=(), zero_point=0, data=None, axis=0) -> int:
        tensor = schema.TensorT(shape=list(shape), type=getattr(schema.TensorType, kind))
        if len(scales):
            tensor.quantization = schema.QuantizationParametersT(
                scale=list(scales), zeroPoint=[zero_point] * len(scales), quantizedDimension=axis
            )
        if data is not None:
            tensor.buffer = len(self.model.buffers)
            content = np.asarray(data, kind.lower()).tobytes()
            self.model.buffers.append(schema.BufferT(data=np.frombuffer(content, np.uint8)))
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def value(self, shape, scale, zero_point=None, data=None) -> Value:
        if zero_point is None:
            zero_point = int(self.rng.integers(*((-128, 128) if self.wild else (-20, 20))))
        scale, shape = float(np.float32(scale)), tuple(map(int, shape))
        return Value(
            self.tensor(shape, "INT8", [scale], zero_point, data), shape, scale, zero_point
        )

    def constant(self, shape) -> Value:
        return self.value(shape, 0.02, data=self.rng.integers(-128, 128, shape))

    def integers(self, values) -> int:
        return self.tensor(np.shape(values), "INT32", data=values)

    def operator(self, name, inputs, output, kind=None, **options):
        code = getattr(schema.BuiltinOperator, name)
        self.model.operatorCodes.append(
            schema.OperatorCodeT(deprecatedBuiltinCode=min(code, 127), builtinCode=code)
        )
        indices = [x.index if isinstance(x, Value) else x for x in (*inputs, output)]
        entry = schema.OperatorT(len(self.graph.operators), indices[:-1], indices[-1:])
        if kind:
            entry.builtinOptionsType = getattr(schema.BuiltinOptions, kind)
            entry.builtinOptions = getattr(schema, f"{kind}T")(**options)
        self.graph.operators.append(entry)
        return output

    def _result(self, shape, typical, activation=None) -> Value:
        """An output for real values of the size `typical`."""
        scale = typical / self.rng.uniform(30, 60)
        if self.wild and self.rng.random() < 0.5:
            return self.value(shape, scale * 2 ** self.rng.uniform(-2, 1))
        if activation in ("relu", "relu6"):
            return self.value(
                shape, min(scale / 2, 6 / 255 if activation == "relu6" else 1e9), -128
            )
        return self.value(shape, scale)

    def _weighted(self, x, shape, axis, out_shape, activation, per_channel=True, bias=True):
        rng, outputs = self.rng, shape[axis]
        depth = math.prod(shape) // outputs
        weights = np.clip(rng.normal(0, 45, shape).round(), -127, 127)
        scales = rng.uniform(0.7, 1.4, outputs if per_channel else 1) / (45 * depth**0.5)
        biases = rng.normal(0, 0.5 * x.spread * 45 * depth**0.5, outputs)
        if self.wild:
            pick = rng.random()
            if pick < 0.25:
                weights = rng.choice([-128, -127, 127], shape)
                scales /= 3
            elif pick < 0.5:
                scales *= 10 ** rng.uniform(-2, 0.3, len(scales))
            elif pick < 0.6 and per_channel:  # a channel that training has left dead
                scales[0], biases[0] = scales[0] * 1e-6, rng.choice([-1, 1]) * 2**30
            elif pick < 0.7:  # factors near and above 1
                weights = rng.integers(-1, 2, shape) * (rng.random(shape) < 2 / depth)
                scales, biases = scales * 45 * depth**0.5, rng.normal(0, 20, outputs)
        scales = scales.astype(np.float32)
        inputs = [x, self.tensor(shape, "INT8", scales, data=weights, axis=axis)]
        if bias:
            inputs.append(self.tensor([outputs], "INT32", scales * x.scale, data=biases.round()))
        return inputs, self._result(out_shape, 1.3 * x.spread * x.scale, activation)

    @staticmethod
    def _window(x, size, stride, dilation, padding):
        lengths = [
            -(-(n - (k - 1) * d * (padding == "valid")) // s)
            for n, k, s, d in zip(x.shape[1:3], size, stride, dilation, strict=True)
        ]
        return lengths, {
            "padding": int(padding == "valid"),
            "strideH": stride[0],
            "strideW": stride[1],
        }

    def conv(
        self, x, outputs, size=(3, 3), stride=(1, 1), *, dilation=(1, 1), padding="same",
        activation="relu", groups=1, depthwise=False, per_channel=True,
    ):  # fmt: skip
        lengths, options = self._window(x, size, stride, dilation, padding)
        options |= {"dilationHFactor": dilation[0], "dilationWFactor": dilation[1]}
        options["fusedActivationFunction"] = ACTIVATIONS[activation]
        shape = (1, *size, outputs) if depthwise else (outputs, *size, x.shape[3] // groups)
        operands = self._weighted(
            x, shape, 3 * depthwise, (1, *lengths, outputs), activation, per_channel
        )
        if not depthwise:
            return self.operator("CONV_2D", *operands, "Conv2DOptions", **options)
        options["depthMultiplier"] = outputs // x.shape[3]
        return self.operator("DEPTHWISE_CONV_2D", *operands, "DepthwiseConv2DOptions", **options)

    def dense(self, x, outputs, activation=None, *, per_channel=True, bias=True):
        operands = self._weighted(
            x, (outputs, x.shape[-1]), 0, (*x.shape[:-1], outputs), activation, per_channel, bias
        )
        options = {"fusedActivationFunction": ACTIVATIONS[activation], "keepNumDims": True}
        return self.operator("FULLY_CONNECTED", *operands, "FullyConnectedOptions", **options)

    def like(self, x, shape) -> Value:
        return self.value(shape, x.scale, x.zero_point)

    def pool(self, x, name, size=(2, 2), stride=None, padding="valid", activation=None):
        lengths, options = self._window(x, size, stride or size, (1, 1), padding)
        options |= {"filterHeight": size[0], "filterWidth": size[1]}
        options["fusedActivationFunction"] = ACTIVATIONS[activation]
        output = self.like(x, (1, *lengths, x.shape[3]))
        return self.operator(name, [x], output, "Pool2DOptions", **options)

    def reduce(self, x, name, axes=(1, 2), keep=False):
        gone = {axis % len(x.shape) for axis in axes}
        shape = [1 if i in gone else n for i, n in enumerate(x.shape) if keep or i not in gone]
        rescales = name == "MEAN" and self.rng.random() < 0.8
        output = self._result(shape, 0.7 * x.spread * x.scale) if rescales else self.like(x, shape)
        return self.operator(
            name, [x, self.integers(axes)], output, "ReducerOptions", keepDims=keep
        )

    def binary(self, name, a, b, activation=None):
        sizes = a.spread * a.scale, b.spread * b.scale
        typical = sum(sizes) if name == "ADD" else 1.5 * math.prod(sizes)
        output = self._result(np.broadcast_shapes(a.shape, b.shape), typical, activation)
        options = {"fusedActivationFunction": ACTIVATIONS[activation]}
        return self.operator(name, [a, b], output, f"{name.title()}Options", **options)

    def unary(self, x, name):
        if name in ("LOGISTIC", "SOFTMAX"):
            output = self.value(x.shape, 1 / 256, -128)
        else:
            output = self._result(x.shape, x.spread * x.scale)
        if name == "SOFTMAX":
            return self.operator(name, [x], output, "SoftmaxOptions", beta=1.0)
        if name == "LEAKY_RELU":
            alpha = self.rng.choice([0.01, 0.3, -0.5, 1.5] if self.wild else [0.01])
            return self.operator(name, [x], output, "LeakyReluOptions", alpha=alpha)
        return self.operator(name, [x], output)

    def concatenate(self, parts, axis):
        first, shape = parts[0], list(parts[0].shape)
        shape[axis] = sum(part.shape[axis] for part in parts)
        rescaled = [self.operator("QUANTIZE", [p], self.like(first, p.shape)) for p in parts[1:]]
        output = self.like(first, shape)
        return self.operator(
            "CONCATENATION", [first, *rescaled], output, "ConcatenationOptions", axis=axis
        )

    def pad(self, x, amounts):
        output = self.like(x, np.add(x.shape, np.sum(amounts, 1)))
        return self.operator("PAD", [x, self.integers(amounts)], output)

    def reshape(self, x, shape):
        shape = np.empty(x.shape, bool).reshape(shape).shape
        return self.operator("RESHAPE", [x, self.integers(shape)], self.like(x, shape))
