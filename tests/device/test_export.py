"""Export: the images, their memory, and the choice of a plan that fits."""

import functools
import io
import re
import subprocess

import pytest
from elftools.elf.elffile import ELFFile
from intelhex import IntelHex
from msgspec.structs import replace

from edgeasc.export import export_run
from edgeasc.run import EXPORT, open_run
from firmware_gen.errors import EdgeascError
from firmware_gen.firmware.boards import board_names, load_board
from firmware_gen.firmware.fitting import fit_firmware
from firmware_gen.library.settings import ListenSettings
from tests.device.images import image_for
from tests.device.runs import random_cnn, recipe_file
from tests.library.classifiers import classifier

pytestmark = pytest.mark.xdist_group("images")

EXCEPTION_FRAME_BYTES = 36  # eight registers, and a word of alignment


@functools.cache
def fitted(name="nrf52840dk", **budgets):
    spec = random_cnn(classifier())
    return fit_firmware(spec, ListenSettings(), *load_board(name), name="scene", **budgets)


@pytest.mark.parametrize("name", board_names())
def test_all_images_hold_the_same_bytes_and_only_in_the_applications_flash(name):
    board, image = load_board(name)[0], image_for(name)
    records = IntelHex(io.StringIO(image.hex.decode()))
    assert (records.minaddr(), records.tobinstr()) == (board.flash_start, image.binary)
    segments = ELFFile(io.BytesIO(image.elf)).iter_segments("PT_LOAD")
    loaded = [(s["p_paddr"], s.data()) for s in segments if s["p_filesz"]]
    assert loaded[0][0] == board.flash_start
    assert b"".join(data for _, data in loaded) == image.binary
    stack_top, entry = (int.from_bytes(image.binary[i : i + 4], "little") for i in (0, 4))
    assert stack_top == board.ram_start + image.stack_bytes
    assert board.flash_start < entry < board.flash_start + image.flash_bytes


def test_a_board_with_its_flash_above_its_ram_takes_the_same_memory():
    board, drivers = load_board("nrf52840dk")
    board = replace(board, flash_start=0x6000_0000)
    image = fit_firmware(classifier(), ListenSettings(), board, drivers, name="scene")[1]
    assert image.ram_bytes == image_for("nrf52840dk").ram_bytes


def test_the_sizes_are_those_that_binutils_finds(cli, run, system_tool):
    made = cli.json("export", "--run", run, "--name", "other", "--microphone", "P0.26,P0.27")
    command = [system_tool("arm-none-eabi-size"), "-A", made["images"]["elf"]]
    listing = subprocess.check_output(command, text=True)
    size = {name: int(n) for name, n in re.findall(r"^\.(\w+) +(\d+)", listing, re.MULTILINE)}
    data = size.get("data", 0)
    assert made["flash_bytes"] == size["text"] + data
    assert made["ram_bytes"] == size["stack"] + data + size["bss"]
    assert (run / "export/library/other.h").exists()
    assert not (run / "export/library/scene.h").exists()
    assert "MICROPHONE_DATA 27" in (run / "export/firmware/src/board_config.h").read_text()


def deepest_stacks(listing):
    """Return a function from a name to a bound on its stack, from objdump's disassembly."""
    frames, calls = {}, {}
    for name, body in re.findall(r"^\w+ <(.+)>:\n((?:.+\n)+)", listing, re.MULTILINE):
        pushed = re.findall(r"\t(?:push(?:\.w)?\t|stmdb\tsp!, ){(.+)}", body)
        lowered = re.findall(r"\tsub(?:\.w|w)?\tsp, (?:sp, )?#(\d+)|\[sp, #-(\d+)\]!", body)
        assert not re.search(r"\tvpush|\t(add|sub)(\.w)?\tsp, (sp, )?r\d", body), name
        frames[name] = sum(4 * len(registers.split(",")) for registers in pushed)
        frames[name] += sum(int(a or b) for a, b in lowered)
        calls[name] = set(re.findall(r"\tb[a-z.]*\t\w+ <([^+>]+)>", body)) - {name}
        if re.search(r"\tbl?x\t(r\d|ip|sl|fp)", body):
            calls[name].add("port_send" if name.startswith(("link_", "begin_")) else "?")
    handlers = {name for name in frames if name in ("reset", "fault") or "interrupt" in name}
    calls["?"] = set(frames) - set().union(*calls.values()) - handlers  # called by address only
    depth = functools.cache(lambda f: frames.get(f, 0) + max(map(depth, calls[f]), default=0))
    return depth, handlers


@pytest.mark.parametrize("name", ["nrf52840dk", "stm32f746g_disco", "nucleo_g0b1re"])
def test_the_stack_holds_the_deepest_calls_under_every_interrupt(name, tmp_path, system_tool):
    image = fitted(name)[1]
    (tmp_path / "image.elf").write_bytes(image.elf)
    command = [system_tool("arm-none-eabi-objdump"), "-d", tmp_path / "image.elf"]
    depth, handlers = deepest_stacks(subprocess.check_output(command, text=True))
    interrupts = [h for h in handlers if h.endswith("_interrupt")]
    worst = depth("reset") + sum(depth(h) + EXCEPTION_FRAME_BYTES for h in interrupts)
    assert len(interrupts) == 1 + (name == "nrf52840dk")
    assert image.stack_bytes / 3 < worst <= image.stack_bytes


@pytest.mark.parametrize("memory", ["ram", "flash"])
def test_a_budget_is_held_to_the_byte_by_a_slower_plan(memory):
    def within(limit):
        library, image = fitted(**{f"{memory}_budget": limit})
        return library.network.instructions, getattr(image, f"{memory}_bytes")

    fastest, roomy = within(None)
    assert within(roomy) == (fastest, roomy)
    slower, size = within(roomy - 1)
    assert size < roomy and slower > fastest


@pytest.mark.parametrize("memory", ["ram", "flash"])
def test_the_bytes_that_a_refusal_asks_for_are_enough(memory):
    with pytest.raises(EdgeascError, match=f"`budget.{memory}_bytes` allows 5,000") as refusal:
        fitted(**{f"{memory}_budget": 5000})
    needed = int(re.search(r"needs ([\d,]+) bytes", str(refusal.value))[1].replace(",", ""))
    assert getattr(fitted(**{f"{memory}_budget": needed})[1], f"{memory}_bytes") <= needed


def test_a_model_too_large_for_the_board_is_refused_and_the_last_export_stays(cli, run, tmp_path):
    (tmp_path / "tiny").mkdir()
    (tmp_path / "tiny/board.toml").write_text(
        'base = "nrf52840dk"\nram_bytes = 8192\nflash_bytes = 16384'
    )
    message = cli.refusal("export", "--run", run, "--board", tmp_path / "tiny")
    assert re.search(r"[\d,]+ bytes of RAM, and tiny has 8,192", message)
    assert re.search(r"[\d,]+ bytes of flash, and tiny has 16,384", message)
    with open_run(run) as opened:
        assert opened.require(EXPORT).summary["board"]["name"] == "nrf52840dk"


def test_a_front_end_changed_without_retraining_is_refused(cli, run, tmp_path):
    changed = recipe_file(tmp_path, frontend={"bands": 32})
    assert "frontend.bands" in cli.refusal("export", "--run", run, "--recipe", changed)


def test_exporting_again_gives_the_same_bytes(run):
    with open_run(run) as opened:
        before = opened.require(EXPORT).files
        export_run(opened)
        assert opened.require(EXPORT).files == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": "app"}, "uses the name 'app'"),
        ({"name": "pdm"}, "has a file pdm.c"),
        ({"microphone_pins": ("P0.26",)}, "CLOCK,DATA"),
        ({"microphone_pins": ("P0.06", "P0.27")}, "pins of their own"),
        ({"microphone_pins": ("P0.26", "P2.00")}, "ports 0 and 1"),
        ({"board": "nucleo_g0b1re", "microphone_pins": ("PA0", "PA1")}, "no microphone"),
    ],
)
def test_mistaken_options_are_refused(run, options, message):
    with open_run(run) as opened, pytest.raises(EdgeascError, match=message):
        export_run(opened, **options)


@pytest.mark.parametrize(
    ("base", "change", "message"),
    [
        ("nrf52840dk", "clock_hz = 128_000_000", "64 MHz only"),
        ("stm32f4_discovery", "clock_hz = 180_000_000", "168 MHz at most"),
        ("stm32f746g_disco", "clock_hz = 16_000_000", "from 50 up"),
        ("nucleo_g0b1re", 'uart = {tx = "PA9", rx = "PA10"}', "USART2 has TX on PA2"),
        ("stm32f4_discovery", 'uart = {tx = "PA3", rx = "PA2"}', "USART2 has TX on PA2"),
    ],
)
def test_what_only_renode_would_run_is_refused(run, tmp_path, base, change, message):
    (tmp_path / "board.toml").write_text(f'base = "{base}"\n{change}')
    with open_run(run) as opened, pytest.raises(EdgeascError, match=message) as refusal:
        export_run(opened, tmp_path)
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize("name", ["nano33ble", "nucleo_g0b1re"])
def test_gcc_builds_the_same_sources(name, tmp_path, system_tool):
    for file, text in image_for(name).sources.items():
        (tmp_path / file).write_text(text)
    flags = ["-mthumb", f"-mcpu={load_board(name)[0].cpu}", "-O2", "-Wall", "-Wextra", "-Werror"]
    command = [system_tool("arm-none-eabi-gcc"), *flags, "-nostartfiles", "-Tfirmware.ld"]
    done = subprocess.run([*command, *tmp_path.glob("*.c")], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
