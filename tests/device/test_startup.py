"""What each board's start-up code writes to its registers. Renode forgives what silicon does not,
so the writes are traced on a bare core and read with the vendors' SVD files."""

import functools
import io
import re
import zipfile
from importlib.resources import files

import pytest
import unicorn
from elftools.elf.elffile import ELFFile
from pyocd.coresight.cortex_m import CortexM
from pyocd.debug.svd.parser import SVDParser
from unicorn import arm_const

from edgeasc.harness.framing import encode
from edgeasc.harness.link import Message
from firmware_gen.firmware.boards import board_names, load_board
from tests.device.images import image_for

pytestmark = pytest.mark.xdist_group("images")

NRFS = ("nrf52840dk", "nano33ble", "xiao_nrf52840")
CORE = 0xE000_0000

# pyOCD has no SVD of the F7 or the G0, so each of their blocks is read as the same block of a
# relative: (file, peripheral, its address here). The G0's RCC and flash have no such relative.
RELATIVES = {
    "stm32f746g_disco": [
        *[("STM32F429x", name, None) for name in ("RCC", "PWR", "FLASH", "GPIOA", "GPIOB")],
        ("STM32L4x5", "USART1", 0x4001_1000),
    ],
    "nucleo_g0b1re": [
        ("STM32L4x5", "GPIOA", 0x5000_0000),
        *[("STM32L4x5", name, None) for name in ("USART2", "TIM2")],
    ],
    "stm32f4_discovery": [
        *[("STM32F41x", name, None) for name in ("RCC", "FLASH", "GPIOA", "USART2")],
        ("STM32F429x", "PWR", None),  # the F41x file leaves out VOS
    ],
} | {
    name: [("nrf52840", block, None) for block in ("CLOCK", "NVMC", "UART0", "PDM", "P0", "P1")]
    for name in NRFS
}


@functools.cache
def peripherals(file):
    with zipfile.ZipFile(files("pyocd.debug.svd") / "svd_data.zip") as archive:
        device = SVDParser.for_xml_file(archive.open(f"{file}.svd")).get_device()
    return {peripheral.name: peripheral for peripheral in device.peripherals}


def status(name, address, value):
    """Return what a register reads once the hardware has done what `value` asked of it."""
    if address in (0x4002_3800, 0x4002_1000):  # RCC_CR: each ready flag follows its enable
        return value | (value & 0x0101_0000) << 1
    if address == 0x4002_3808:  # RCC_CFGR: SWS follows SW
        return value | (value & 3) << 2
    if address == 0x4002_1008:
        return value | (value & 7) << 3
    if address == 0x4000_7004:  # PWR_CSR: over-drive is ready
        return 3 << 16
    return 1 if name in NRFS and address == 0x4000_0100 else value  # HFCLKSTARTED


def boot(name, variant=b"AAD0", protection=0xFFFF_FFFF, inherited=()):
    """Run from reset to sleep. Return the core, and its growing list of (address, value) writes.

    `variant` and `protection` are an nRF52840's FICR.INFO.VARIANT and UICR.APPROTECT, and
    `inherited` are the writes of a bootloader.
    """
    board, image = load_board(name)[0], image_for(name)
    core = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB | unicorn.UC_MODE_MCLASS)
    core.mem_map(board.flash_start, board.flash_bytes)
    core.mem_write(board.flash_start, image.binary)
    core.mem_map(board.ram_start, board.ram_bytes)
    core.mem_write(board.ram_start, b"\xa5" * board.ram_bytes)
    if name in NRFS:
        core.mem_map(0x1000_0000, 0x2000)
        core.mem_write(0x1000_0104, variant[::-1])
        core.mem_write(0x1000_1208, protection.to_bytes(4, "little"))
    writes = list(inherited)
    for base in (0x4000_0000, 0x5000_0000, CORE):
        core.mmio_map(
            base,
            0x10_0000,
            lambda _, at, size, base: status(name, base + at, dict(writes).get(base + at, 0)),
            base,
            lambda _, at, size, value, base: writes.append((base + at, value)),
            base,
        )
    core.emu_start(int.from_bytes(image.binary[4:8], "little"), 1, count=2_000_000)
    assert core.mem_read(core.reg_read(arm_const.UC_ARM_REG_PC) - 2, 2) == b"\x30\xbf"  # WFI
    return core, writes


def call(name, core, function, argument=0):
    """Call a function of the sleeping firmware, as an interrupt would."""
    symbols = ELFFile(io.BytesIO(image_for(name).elf)).get_section_by_name(".symtab")
    asleep, back = core.context_save(), load_board(name)[0].flash_start + 32
    core.reg_write(arm_const.UC_ARM_REG_R0, argument)
    core.reg_write(arm_const.UC_ARM_REG_LR, back + 1)
    core.emu_start(symbols.get_symbol_by_name(function)[0]["st_value"], back, count=1000)
    core.context_restore(asleep)


@functools.cache
def trace(name):
    """Return the (address, value) of each write from reset to sleep, then the microphone's."""
    core, writes = boot(name)
    if load_board(name)[0].microphone:
        call(name, core, "port_microphone_start")
    return writes


@functools.cache
def decoded(name):
    """Return each write as ("PERIPHERAL.REGISTER", {field: value}), failing on an undefined one."""
    registers = {
        (base or block.base_address) + register.address_offset: (block.name, register)
        for file, peripheral, base in RELATIVES[name]
        for block in [peripherals(file)[peripheral]]
        for register in block.registers
    }
    writes = []
    for address, value in trace(name):
        if address >= CORE or (name == "nucleo_g0b1re" and 0x4002_1000 <= address < 0x4002_3000):
            continue
        block, register = registers[address]
        assert register.access != "read-only", register.name
        fields = {}
        for field in register.fields:
            mask = (1 << field.bit_width) - 1
            fields[field.name] = value >> field.bit_offset & mask
            value &= ~(mask << field.bit_offset)
        assert value == 0, f"{block}.{register.name} has reserved bits set: {value:#x}"
        writes.append((f"{block}.{register.name}", fields))
    return writes


def number(fields, prefix):
    """Join a field that the SVD file lists bit by bit."""
    return sum(
        bit << int(key[len(prefix) :])
        for key, bit in fields.items()
        if re.fullmatch(rf"{prefix}\d", key)
    )


def pin(fields):
    assert fields["CONNECT"] == 0
    return f"P{fields['PORT']}.{fields['PIN']:02}"


def choice(block, register, field, name):
    """Return a value that Nordic's SVD file enumerates."""
    (register,) = (r for r in peripherals("nrf52840")[block].registers if r.name == register)
    (field,) = (f for f in register.fields if f.name == field)
    return {option.name: option.value for option in field.enumerated_values}[name]


@pytest.mark.parametrize("name", board_names())
def test_the_image_takes_over_from_a_bootloader(name):
    board, writes = load_board(name)[0], trace(name)
    addresses = [address for address, _ in writes]
    assert dict(writes)[0xE000_ED08] == board.flash_start  # VTOR
    assert dict(writes)[0xE000_E010] == 0  # SysTick
    first_enable = min(i for i, at in enumerate(addresses) if 0xE000_E100 <= at < 0xE000_E120)
    assert addresses.index(0xE000_E180) < addresses.index(0xE000_ED08) < first_enable


def test_a_uart_that_the_bootloader_left_receiving_is_stopped_first():
    uarte = peripherals("nrf52840")["UARTE0"]
    names = {uarte.base_address + r.address_offset: r.name for r in uarte.registers}
    enabled = (uarte.base_address + 0x500, choice("UARTE0", "ENABLE", "ENABLE", "Enabled"))
    writes = boot("nano33ble", inherited=[enabled])[1][1:]
    assert [(names[at], value) for at, value in writes if at in names][:5] == [
        ("INTEN", 0),
        ("SHORTS", 0),
        ("EVENTS_RXTO", 0),
        ("TASKS_STOPRX", 1),
        ("ENABLE", 0),
    ]


@pytest.mark.parametrize("name", ["nrf52840dk", "stm32f746g_disco"])
def test_the_cycle_counter_runs_after_a_probe_has_let_go(name):
    core, writes = boot(name)
    writes.append((CortexM.DEMCR, 0))  # as pyOCD does, once it has reset the chip
    for byte in encode(bytes([1, Message.BEGIN])):
        call(name, core, "app_receive", byte)
    core.emu_start(core.reg_read(arm_const.UC_ARM_REG_PC) | 1, 1, count=10_000)
    assert dict(writes)[CortexM.DEMCR] & CortexM.DEMCR_TRCENA
    assert dict(writes)[0xE000_1000] & 1  # CYCCNTENA


@pytest.mark.parametrize(
    ("name", "pins"),
    [
        ("nrf52840dk", ("P0.06", "P0.08", "P1.03", "P1.04")),
        ("nano33ble", ("P1.03", "P1.10", "P0.26", "P0.25")),
        ("xiao_nrf52840", ("P1.11", "P1.12", "P1.00", "P0.16")),
    ],
)
def test_nrf52840_registers(name, pins):
    last = dict(decoded(name))
    roles = ("UART0.PSEL_TXD", "UART0.PSEL_RXD", "PDM.PSEL_CLK", "PDM.PSEL_DIN")
    assert tuple(pin(last[role]) for role in roles) == pins
    for block, register, field, value in [
        ("CLOCK", "TASKS_HFCLKSTART", "TASKS_HFCLKSTART", None),
        ("NVMC", "ICACHECNF", "CACHEEN", "Enabled"),
        ("UART0", "BAUDRATE", "BAUDRATE", "Baud1M"),
        ("UART0", "ENABLE", "ENABLE", "Enabled"),
        ("UART0", "INTENSET", "RXDRDY", "Set"),
        ("UART0", "INTENSET", "TXDRDY", "Set"),
        ("PDM", "PDMCLKCTRL", "FREQ", "1280K"),  # and 1,280,000 / 80 is 16,000
        ("PDM", "RATIO", "RATIO", "Ratio80"),
        ("PDM", "MODE", "OPERATION", "Mono"),
        ("PDM", "MODE", "EDGE", "LeftFalling"),
        ("PDM", "GAINL", "GAINL", "DefaultGain"),
        ("PDM", "INTEN", "STARTED", "Enabled"),
        ("PDM", "INTEN", "END", "Enabled"),
    ]:
        expected = choice(block, register, field, value) if value else 1
        assert last[f"{block}.{register}"][field] == expected
    power = {"nano33ble": ("P0", 17), "xiao_nrf52840": ("P1", 10)}
    if name in power:
        port, bit = power[name]
        assert any(key == f"{port}.OUTSET" and bits[f"PIN{bit}"] for key, bits in decoded(name))
        assert last[f"{port}.PIN_CNF[{bit}]"]["DIR"] == 1


@pytest.mark.parametrize(
    ("variant", "protection", "expected"),
    [(b"AAF0", 0x5A, 0x5A), (b"AAF0", 0, 0), (b"AAD0", 0x5A, None)],
)
def test_a_newer_nrf52840_keeps_its_debug_port_as_the_uicr_says(variant, protection, expected):
    approtect_disable = 0x4000_0558
    assert dict(boot("nrf52840dk", variant, protection)[1]).get(approtect_disable) == expected


@pytest.mark.parametrize(
    ("name", "oscillator_mhz", "core_mhz", "bus_limits_mhz"),
    [("stm32f4_discovery", 8, 168, (42, 84)), ("stm32f746g_disco", 25, 216, (54, 108))],
)
def test_f4_and_f7_clock_trees(name, oscillator_mhz, core_mhz, bus_limits_mhz):
    writes = decoded(name)
    last, order = dict(writes), [key for key, _ in writes]
    pll, buses = last["RCC.PLLCFGR"], last["RCC.CFGR"]
    vco_in = oscillator_mhz / number(pll, "PLLM")
    vco = vco_in * number(pll, "PLLN")
    assert pll["PLLSRC"] == 1 and 0.95 <= vco_in <= 2.1 and 100 <= vco <= 432
    assert vco / (2 * number(pll, "PLLP") + 2) == core_mhz
    assert vco / number(pll, "PLLQ") == 48
    assert (number(buses, "SW"), buses["HPRE"]) == (2, 0)
    assert tuple(core_mhz / 2 ** (buses[key] - 3) for key in ("PPRE1", "PPRE2")) == bus_limits_mhz
    assert last["FLASH.ACR"]["LATENCY"] == (core_mhz - 1) // 30
    assert order.index("FLASH.ACR") < order.index("RCC.CFGR")
    assert order.index("RCC.APB1ENR") < order.index("PWR.CR") < order.index("RCC.PLLCFGR")
    assert last["RCC.APB1ENR"]["PWREN"] == 1
    if core_mhz > 180:
        assert [last["PWR.CR"][key] for key in ("VOS", "ODEN", "ODSWEN")] == [3, 1, 1]
        assert dict(trace(name))[0xE000_ED14] == 3 << 16  # both caches
    else:
        assert last["PWR.CR"]["VOS"] == last["FLASH.ACR"]["ICEN"] == last["FLASH.ACR"]["DCEN"] == 1


def test_g0_clock_tree():
    writes = trace("nucleo_g0b1re")
    last, order = dict(writes), [address for address, _ in writes]
    pll = last[0x4002_100C]
    vco = 16 / ((pll >> 4 & 7) + 1) * (pll >> 8 & 0x7F)
    assert pll & 3 == 2 and pll >> 28 & 1 and 96 <= vco <= 344
    assert vco / ((pll >> 29) + 1) == 64
    assert last[0x4002_1008] == 2  # the PLL, undivided
    assert last[0x4002_2000] & 7 == 2 and order.index(0x4002_2000) < order.index(0x4002_1008)
    assert (last[0x4002_1034], last[0x4002_103C]) == (1, 1 << 17 | 1)  # GPIOA; USART2 and TIM2
    assert dict(decoded("nucleo_g0b1re"))["TIM2.CR1"]["CEN"] == 1


@pytest.mark.parametrize(
    ("name", "usart", "clock_hz", "pins", "function", "irq"),
    [
        ("stm32f4_discovery", "USART2", 42e6, ("A2", "A3"), 7, 38),
        ("stm32f746g_disco", "USART1", 108e6, ("A9", "B7"), 7, 37),
        ("nucleo_g0b1re", "USART2", 64e6, ("A2", "A3"), 1, 28),
    ],
)
def test_stm32_uarts(name, usart, clock_hz, pins, function, irq):
    last, order = dict(decoded(name)), [key for key, _ in decoded(name)]
    divider = last[f"{usart}.BRR"]
    assert clock_hz / (16 * divider["DIV_Mantissa"] + divider["DIV_Fraction"]) == 2_000_000
    assert {key for key, bit in last[f"{usart}.CR1"].items() if bit} == {"UE", "RE", "TE", "RXNEIE"}
    assert order[-1] == f"{usart}.CR1"  # its other registers are locked once it is on
    assert dict(trace(name))[0xE000_E100 + irq // 32 * 4] == 1 << irq % 32
    for port, bit in pins:
        half = "AFRL" if int(bit) < 8 else "AFRH"
        assert last[f"GPIO{port}.MODER"][f"MODER{bit}"] == 2
        assert last[f"GPIO{port}.{half}"][f"{half}{bit}"] == function
        assert name == "nucleo_g0b1re" or last["RCC.AHB1ENR"][f"GPIO{port}EN"]
    if name != "nucleo_g0b1re":
        assert (last["RCC.APB1ENR"] | last.get("RCC.APB2ENR", {}))[f"{usart}EN"]
