"""A classifier as a C library: front end, network, labels and continuous listening."""

import math
from dataclasses import dataclass

import numpy as np

from firmware_gen.compiler.compile import CompiledModel, DoesNotFit, compile_model
from firmware_gen.compiler.kernels.kernel import Optimize
from firmware_gen.ctext import check_prefix, read_c, render
from firmware_gen.errors import EdgeascError
from firmware_gen.frontend.settings import SAMPLE_RATE
from firmware_gen.frontend.source import frontend_source, initialisers
from firmware_gen.frontend.tables import make_tables, resize_taps
from firmware_gen.library.decision import DESCRIPTIONS
from firmware_gen.library.footprint import STACK_BYTES, own_flash_bytes, state_bytes
from firmware_gen.library.settings import ListenSettings
from firmware_gen.library.spec import ClassifierSpec

DEFAULT_NAME = "scene"

_CERTAIN = 1 << 22  # a probability of 1, as the listener holds it


@dataclass(frozen=True)
class Library:
    """The C of one classifier for one core. The sizes are upper estimates."""

    name: str
    cpu: str
    files: dict[str, str]  # flat; every file name and global symbol begins with `name`
    network: CompiledModel
    ram_bytes: int  # a listener, an arena and the stack
    stack_bytes: int  # with the front end interrupting the network
    flash_bytes: int


def emit_library(
    spec: ClassifierSpec,
    listen: ListenSettings,
    *,
    cpu: str,
    optimize: Optimize = "speed",
    name: str = DEFAULT_NAME,
    ram_bytes: int | None = None,
    flash_bytes: int | None = None,
) -> Library:
    """Write the fastest library within `ram_bytes` and `flash_bytes`, or raise `DoesNotFit`."""
    check_prefix(name)
    own_ram, own_flash = state_bytes(spec) + STACK_BYTES, own_flash_bytes(spec, cpu)
    try:
        network = compile_model(
            spec.model,
            cpu=cpu,
            optimize=optimize,
            name=f"{name}_net",
            ram_bytes=None if ram_bytes is None else ram_bytes - own_ram,
            flash_bytes=None if flash_bytes is None else flash_bytes - own_flash,
        )
    except DoesNotFit as error:
        ram, flash = error.ram_bytes + own_ram, error.flash_bytes + own_flash
        message = (
            f"The classifier does not fit: at its smallest it needs {ram:,} bytes of RAM and "
            f"{flash:,} of flash. Allow it more, or train a smaller network."
        )
        raise DoesNotFit(message, ram, flash) from None
    _check_network(spec, network)
    values = _template_values(spec, listen, network) | {"name": name, "NAME": name.upper()}
    own = {f"{name}.{kind}": render(f"library/library.{kind}.j2", **values) for kind in "hc"}
    return Library(
        name=name,
        cpu=cpu,
        files=own | network.files,
        network=network,
        ram_bytes=own_ram + network.arena_bytes + network.stack_bytes,
        stack_bytes=STACK_BYTES + network.stack_bytes,
        flash_bytes=own_flash + network.flash_bytes,
    )


def _check_network(spec: ClassifierSpec, network: CompiledModel) -> None:
    rows, columns = spec.frontend.shape(spec.samples)
    output = network.output
    if network.input.size != rows * columns or output.size != len(spec.labels):
        raise EdgeascError(
            f"The network maps {network.input.size} inputs to {output.size} outputs, but the front "
            f"end gives {rows} x {columns} features and there are {len(spec.labels)} labels. "
            "Train it again."
        )
    if (output.scale, output.zero_point) != (1 / 256, -128):
        raise EdgeascError("The network's outputs are not probabilities. End it with a softmax.")


def _template_values(
    spec: ClassifierSpec, listen: ListenSettings, network: CompiledModel
) -> dict[str, object]:
    settings, tables = spec.frontend, make_tables(spec.frontend)
    frames, (rows, columns) = settings.frames(spec.samples), settings.shape(spec.samples)
    steps = spec.normalisation.steps(
        columns=columns,
        unit=tables.unit,
        scale=network.input.scale,
        zero_point=network.input.zero_point,
    )
    stride_hops = listen.stride_hops(settings.hop)
    stride_seconds = stride_hops * settings.hop / SAMPLE_RATE
    smoothing = listen.smoothing_seconds
    retained = math.exp(-stride_seconds / smoothing) if smoothing else 0
    fresh_samples = min(settings.hop, settings.window_length)
    return {
        "spec": spec,
        "settings": settings,
        "listen": listen,
        "input": network.input,
        "sample_rate": SAMPLE_RATE,
        "frames": frames,
        "rows": rows,
        "frame_samples": tables.frame_samples,
        "frontend": frontend_source(settings, tables),
        "framer": read_c("library/framer.h"),
        "initialisers": initialisers,
        "steps": steps[:1] if np.all(steps == steps[0]) else steps,
        "row_taps": resize_taps(frames, rows),
        "stride_hops": stride_hops,
        "fresh_samples": fresh_samples,
        "clipping_count": math.ceil(listen.clipping_share * frames * fresh_samples),
        "retained": min(round(retained * 32_768), 32_767),
        "hysteresis": round(listen.hysteresis * _CERTAIN),
        "threshold": math.ceil(listen.threshold(spec.unsure_below) * _CERTAIN),
        "descriptions": DESCRIPTIONS,
    }
