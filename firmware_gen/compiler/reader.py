"""Read a .tflite file into plain values, checking every index and size on the way."""

import math
import struct
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray

from firmware_gen.errors import EdgeascError

MAX_FILE_BYTES = 32 << 20
MAX_OPERATORS = 1000
MAX_TENSORS = 8 * MAX_OPERATORS
MAX_ELEMENTS = 1 << 24  # of one tensor
MAX_RANK = 6
MAX_OPERANDS = 64


def _names(enumeration: type) -> dict[int, str]:
    return {value: name for name, value in vars(enumeration).items() if isinstance(value, int)}


_OPERATORS = _names(schema.BuiltinOperator)
_TYPES = _names(schema.TensorType)
_OPTIONS = _names(schema.BuiltinOptions)
_ITEM_BYTES = {"INT8": 1, "INT32": 4, "INT64": 8}


class ModelError(EdgeascError):
    """A model that is damaged, or that the compiler does not support."""


def require(condition: object, problem: str) -> None:
    """Refuse the model unless `condition` holds."""
    if not condition:
        raise ModelError(problem)


@dataclass(frozen=True, eq=False)
class Tensor:
    """A tensor of the file. `data` is set for integer constants."""

    index: int
    shape: tuple[int, ...]
    kind: str
    scales: NDArray[np.float32]
    zero_points: NDArray[np.int64]
    channel_axis: int
    data: NDArray[Any] | None

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def scale(self) -> float:
        return float(self.scales[0])

    @property
    def zero_point(self) -> int:
        return int(self.zero_points[0])


@dataclass(frozen=True)
class Operator:
    """An operator of the file. An optional input that is left out is None."""

    name: str
    inputs: tuple[Tensor | None, ...]
    outputs: tuple[Tensor, ...]
    options_kind: str
    options: Mapping[str, Any]


@dataclass(frozen=True)
class Model:
    """The file's main subgraph."""

    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    operators: tuple[Operator, ...]


def read_model(content: bytes) -> Model:
    """Parse a .tflite file."""
    require(len(content) <= MAX_FILE_BYTES, f"The model is over {MAX_FILE_BYTES >> 20} MiB.")
    require(content[4:8] == b"TFL3", "This is not a .tflite file: it lacks the TFL3 mark.")
    try:
        return _read(content)
    except (struct.error, IndexError, TypeError, ValueError, OverflowError):
        # How the bindings fail when an offset points outside the file.
        raise ModelError("The model file is truncated or damaged. Convert it again.") from None


def _sound(condition: object, problem: str) -> None:
    require(condition, f"The model file is damaged: {problem}. Convert it again.")


def _read(content: bytes) -> Model:
    root = schema.Model.GetRootAs(content)
    _sound(root.Version() == 3, f"its schema version is {root.Version()}, not 3")
    _sound(root.SubgraphsLength(), "it has no graph")
    graph = root.Subgraphs(0)
    require(
        graph.OperatorsLength() <= MAX_OPERATORS and graph.TensorsLength() <= MAX_TENSORS,
        f"The model is damaged, or has over {MAX_OPERATORS} operators or {MAX_TENSORS} tensors.",
    )
    tensors = [_tensor(content, root, graph.Tensors(i), i) for i in range(graph.TensorsLength())]

    def operands(vector: Any, *, optional: bool = False) -> tuple[Any, ...]:
        indices = _vector(vector)
        require(len(indices) <= MAX_OPERANDS, f"An operator has over {MAX_OPERANDS} operands.")
        lowest = -1 if optional else 0
        _sound(all(lowest <= i < len(tensors) for i in indices), "a tensor index is out of range")
        return tuple(tensors[i] if i >= 0 else None for i in indices)

    operators = []
    for entry in map(graph.Operators, range(graph.OperatorsLength())):
        _sound(entry.OpcodeIndex() < root.OperatorCodesLength(), "an operator has no code")
        table = entry.BuiltinOptions()
        options = table and schema.BuiltinOptionsCreator(entry.BuiltinOptionsType(), table)
        operators.append(
            Operator(
                _operator_name(root.OperatorCodes(entry.OpcodeIndex())),
                operands(entry.InputsAsNumpy(), optional=True),
                operands(entry.OutputsAsNumpy()),
                _OPTIONS[entry.BuiltinOptionsType()] if options else "NONE",
                vars(options) if options else {},
            )
        )
    used = sum(t.data.nbytes for op in operators for t in op.inputs if t and t.data is not None)
    require(
        used <= MAX_FILE_BYTES,
        f"The model's weights, counted at each use, are over {MAX_FILE_BYTES >> 20} MiB.",
    )
    ends = operands(graph.InputsAsNumpy()), operands(graph.OutputsAsNumpy())
    return Model(*ends, tuple(operators))


def _vector(field: Any) -> NDArray[Any]:
    """The bindings give 0 for a vector that is absent."""
    return field if isinstance(field, np.ndarray) else np.zeros(0, np.uint8)


def _operator_name(entry: Any) -> str:
    code = max(entry.BuiltinCode(), entry.DeprecatedBuiltinCode())
    if code == schema.BuiltinOperator.CUSTOM:
        return f"CUSTOM {(entry.CustomCode() or b'')[:60].decode(errors='replace')!r}"
    return _OPERATORS.get(code, f"operator code {code}")


def _tensor(content: bytes, root: Any, entry: Any, index: int) -> Tensor:
    require(entry.ShapeLength() <= MAX_RANK, f"Tensor {index} has over {MAX_RANK} dimensions.")
    shape = tuple(_vector(entry.ShapeAsNumpy()).tolist())
    _sound(min(shape, default=0) >= 0, f"tensor {index} has the shape {shape}")
    require(math.prod(shape) <= MAX_ELEMENTS, f"Tensor {index} has over {MAX_ELEMENTS:,} values.")
    require(entry.Sparsity() is None, f"Tensor {index} is sparse. Convert without sparsity.")
    kind = _TYPES.get(entry.Type(), "unknown")

    _sound(entry.Buffer() < root.BuffersLength(), f"tensor {index} has no buffer")
    buffer = root.Buffers(entry.Buffer())
    raw = _vector(buffer.DataAsNumpy())
    if buffer.Offset() > 1:  # stored after the flatbuffer
        raw = np.frombuffer(content, np.uint8, buffer.Size(), buffer.Offset())
    data = None
    if raw.size and kind in _ITEM_BYTES:
        expected = math.prod(shape) * _ITEM_BYTES[kind]
        _sound(raw.size == expected, f"tensor {index} has {raw.size} bytes, not {expected}")
        data = raw.view(f"<i{_ITEM_BYTES[kind]}").reshape(shape)

    quantization = entry.Quantization()
    scales = _vector(quantization and quantization.ScaleAsNumpy())
    zero_points = _vector(quantization and quantization.ZeroPointAsNumpy())
    axis = quantization.QuantizedDimension() if quantization else 0
    return Tensor(index, shape, kind, scales, zero_points, axis, data)
