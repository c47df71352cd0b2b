"""Build C for a Cortex-M core, call its functions under Unicorn, and count what they execute."""

import re
import subprocess
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import capstone
import unicorn
from elftools.elf.elffile import ELFFile
from unicorn import arm_const

from firmware_gen.toolchain import C_FLAGS, Sources, target_flags, write_sources, zig

RAM = 0x2000_0000
SIZE = 8 << 20  # of flash, and of RAM
STACK_BYTES = 1 << 16
FILL = 0x5C
EXIT = SIZE - 16
LAYOUT = """
SECTIONS {
  .text 0 : { KEEP(*(.vectors)) *(.text*) *(.rodata*) }
  .data 0x20000000 : { *(.data*) *(.bss*) *(COMMON) }
  /DISCARD/ : { *(.ARM.exidx*) *(.ARM.extab*) }
}
"""


def link(
    sources: Sources, folder: Path, *, cpu: str, compiler: str, entries: list[str], flags=()
) -> Path:
    """Link `sources` without a C library, using "gcc" or the bundled "clang". Return the ELF."""
    write_sources({**sources, "layout.ld": LAYOUT}, folder)
    arguments = [*C_FLAGS, *flags, "-I.", "-ffunction-sections", "-fdata-sections"]
    arguments += [name for name in sources if name.endswith(".c")]
    arguments += ["-Wl,--gc-sections", "-T", "layout.ld", f"-Wl,-e,{entries[0]}", "-o", "a.elf"]
    arguments += [f"-Wl,-u,{entry}" for entry in entries]
    if compiler == "gcc":
        command = ["arm-none-eabi-gcc", "-mthumb", f"-mcpu={cpu}", "-nostdlib"]
        subprocess.run([*command, *arguments, "-lgcc"], cwd=folder, check=True)
    else:
        zig("cc", *target_flags(cpu), *arguments, cwd=folder)
    return folder / "a.elf"


@dataclass(frozen=True)
class Cost:
    """Emulated instructions, and cycles estimated from Arm's timing tables without wait states."""

    instructions: int
    cycles: int
    by_function: Counter[str]


class Machine:
    """A core with the functions `entries` of `sources` loaded."""

    def __init__(
        self, sources: Sources, *, cpu: str, entries: list[str], compiler: str = "clang", flags=()
    ) -> None:
        self._small_core = cpu == "cortex-m0plus"
        self._core = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB)
        self._core.ctl_set_cpu_model(arm_const.UC_CPU_ARM_CORTEX_M33)
        self._core.mem_map(0, SIZE)
        self._core.mem_map(RAM, SIZE)
        self._core.mem_write(RAM + SIZE - STACK_BYTES, bytes([FILL]) * STACK_BYTES)
        with tempfile.TemporaryDirectory() as folder:
            path = link(
                sources, Path(folder), cpu=cpu, compiler=compiler, entries=entries, flags=flags
            )
            with path.open("rb") as file:
                self._load(ELFFile(file))
        self._free = RAM + self.static_bytes

    def _load(self, elf: ELFFile) -> None:
        sizes = Counter()
        for section in elf.iter_sections():
            if section.name in (".text", ".data"):
                self._core.mem_write(section["sh_addr"], section.data())
                sizes[section.name] = section["sh_size"]
        self.flash_bytes, self.static_bytes = sizes[".text"], sizes[".data"]
        symbols = list(elf.get_section_by_name(".symtab").iter_symbols())
        self.symbols = {symbol.name: symbol["st_value"] for symbol in symbols}
        self._functions = sorted(
            (symbol["st_value"] & ~1, symbol.name)
            for symbol in symbols
            if symbol["st_info"]["type"] == "STT_FUNC"
        )

    def put(self, content: bytes) -> int:
        """Copy `content` to fresh, 8-byte aligned RAM and return its address."""
        address = -(-self._free // 8) * 8
        self._free = address + len(content)
        self.write(address, content)
        return address

    def write(self, address: int, content: bytes) -> None:
        """Write memory."""
        self._core.mem_write(address, content)

    def read(self, address: int, size: int) -> bytes:
        """Read memory."""
        return bytes(self._core.mem_read(address, size))

    def call(self, function: str, *arguments: int) -> int:
        """Call a function with up to four word arguments, and return its result."""
        for number, value in enumerate(arguments):
            self._core.reg_write(arm_const.UC_ARM_REG_R0 + number, value)
        self._core.reg_write(arm_const.UC_ARM_REG_SP, RAM + SIZE)
        self._core.reg_write(arm_const.UC_ARM_REG_LR, EXIT | 1)
        self._core.emu_start(self.symbols[function] | 1, EXIT)
        return self._core.reg_read(arm_const.UC_ARM_REG_R0)

    def measure(self, function: str, *arguments: int) -> Cost:
        """Call a function as `call` does, and return what it cost."""
        visits: Counter[tuple[int, int]] = Counter()
        jumps, following = 0, 0

        def enter(_core, address, size, _data) -> None:
            nonlocal jumps, following
            visits[address, size] += 1
            jumps += address != following
            following = address + size

        hook = self._core.hook_add(unicorn.UC_HOOK_BLOCK, enter)
        self._core.ctl_flush_tb()
        self.call(function, *arguments)
        self._core.hook_del(hook)

        decoder = capstone.Cs(
            capstone.CS_ARCH_ARM, capstone.CS_MODE_THUMB | capstone.CS_MODE_MCLASS
        )
        by_function: Counter[str] = Counter()
        cycles = jumps * (1 if self._small_core else 2)
        for (address, size), times in visits.items():
            code = [line[2:] for line in decoder.disasm_lite(self.read(address, size), address)]
            owner = max(entry for entry in self._functions if entry[0] <= address)[1]
            by_function[owner] += times * len(code)
            cycles += times * sum(map(self._cycles, code, [("", ""), *code]))
        return Cost(by_function.total(), cycles, by_function)

    def _cycles(self, instruction: tuple[str, str], before: tuple[str, str]) -> int:
        name, operands = instruction
        if "{" in operands:
            return 1 + len(operands[operands.index("{") :].split(","))
        if name[:4] in ("ldrd", "strd"):
            return 3
        if name[:3] in ("ldr", "str") and self._small_core:
            return 2
        if name[:3] == "ldr":
            # A load overlaps the single load before it, unless its address waits for that one.
            address = re.findall(r"\w+", operands[operands.index("[") :])
            overlaps = before[0][:3] == "ldr" and before[0][:4] != "ldrd"
            return 1 if overlaps and before[1].split(",")[0] not in address else 2
        return 7 if name[1:4] == "div" else 1

    @property
    def stack_bytes(self) -> int:
        """The deepest that the stack has been."""
        return len(self.read(RAM + SIZE - STACK_BYTES, STACK_BYTES).lstrip(bytes([FILL])))
