"""A nearest-mean classifier: a real int8 model for any front end, made without TensorFlow."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from firmware_gen.frontend.host import HostFrontend
from firmware_gen.frontend.normalisation import Normalisation
from firmware_gen.library.spec import ClassifierSpec

INPUT_SCALE, INPUT_ZERO_POINT, LOGIT_SCALE = 1 / 32, 5, 1 / 8


def fit(settings, examples: dict[str, np.ndarray], *, per_column=False) -> ClassifierSpec:
    """Return a classifier that gives a clip the label of the nearest of `examples`."""
    pcm = np.stack(list(examples.values()))
    features = HostFrontend(settings, pcm.shape[1])(pcm)
    normalisation = Normalisation.fit(features, per_column=per_column)
    means = normalisation(features).reshape(len(pcm), -1).astype(np.float64)
    sharpness = 8 / (means**2).sum(axis=1).max()
    return ClassifierSpec(
        model=_dense_softmax(sharpness * means, -sharpness / 2 * (means**2).sum(axis=1)),
        frontend=settings,
        samples=pcm.shape[1],
        normalisation=normalisation,
        labels=tuple(examples),
    )


def _dense_softmax(weights: np.ndarray, bias: np.ndarray) -> bytes:
    model, graph = schema.ModelT(), schema.SubGraphT()
    model.version, model.subgraphs, model.operatorCodes = 3, [graph], []
    model.buffers, graph.tensors, graph.operators = [schema.BufferT()], [], []

    def tensor(shape, scale, zero_point=0, values=None, dtype=np.int8) -> int:
        new = schema.TensorT()
        new.name, new.shape = f"t{len(graph.tensors)}", list(shape)
        new.type = schema.TensorType.INT8 if dtype == np.int8 else schema.TensorType.INT32
        new.quantization = schema.QuantizationParametersT()
        new.quantization.scale, new.quantization.zeroPoint = [scale], [zero_point]
        if values is not None:
            new.buffer = len(model.buffers)
            model.buffers.append(schema.BufferT())
            model.buffers[-1].data = np.round(values / scale).astype(dtype).ravel().view(np.uint8)
        graph.tensors.append(new)
        return len(graph.tensors) - 1

    def operator(code, options_type, options, inputs, output) -> None:
        new, opcode = schema.OperatorT(), schema.OperatorCodeT()
        opcode.builtinCode = opcode.deprecatedBuiltinCode = code
        new.opcodeIndex, new.inputs, new.outputs = len(model.operatorCodes), inputs, [output]
        new.builtinOptionsType, new.builtinOptions = options_type, options
        model.operatorCodes.append(opcode)
        graph.operators.append(new)

    classes, size = weights.shape
    scale = np.abs(weights).max() / 127
    graph.inputs = [tensor((1, size), INPUT_SCALE, INPUT_ZERO_POINT)]
    constants = [
        tensor(weights.shape, scale, values=weights),
        tensor(bias.shape, scale * INPUT_SCALE, values=bias, dtype=np.int32),
    ]
    logits = tensor((1, classes), LOGIT_SCALE)
    graph.outputs = [tensor((1, classes), 1 / 256, -128)]
    codes, kinds, softmax = schema.BuiltinOperator, schema.BuiltinOptions, schema.SoftmaxOptionsT()
    softmax.beta = 1.0
    dense, inputs = schema.FullyConnectedOptionsT(), graph.inputs + constants
    operator(codes.FULLY_CONNECTED, kinds.FullyConnectedOptions, dense, inputs, logits)
    operator(codes.SOFTMAX, kinds.SoftmaxOptions, softmax, [logits], graph.outputs[0])
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())
