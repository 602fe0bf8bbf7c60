"""Links a C program with exported libraries, as their users would, and runs it here or under QEMU.

A program has `int main(void)`, and may `put(data, size)` on its standard output and `get` from its input.
"""

import platform
import shutil
import subprocess
from collections import Counter
from pathlib import Path

from services import need

_CORTEX = "arm-none-eabi-gcc -mthumb -mfloat-abi=hard -nostartfiles -Wl,--section-start=.vectors=0"
_BOARD = "qemu-system-arm -display none -serial none -monitor none -semihosting -machine {} -kernel"
# The compiler's command, and the emulator's.
TOOLS = {
    "native": ("gcc -Wl,-z,now", ""),
    "x86-64": (
        "x86_64-linux-gnu-gcc -static",
        "" if platform.machine() == "x86_64" else "qemu-x86_64-static",
    ),
    "aarch64": ("aarch64-linux-gnu-gcc -static", "qemu-aarch64-static -cpu cortex-a53"),
    "cortex-m4": (f"{_CORTEX} -mcpu=cortex-m4 -mfpu=fpv4-sp-d16", _BOARD.format("mps2-an386")),
    "cortex-m7": (f"{_CORTEX} -mcpu=cortex-m7 -mfpu=fpv5-d16", _BOARD.format("mps2-an500")),
    "riscv32": (
        "riscv64-unknown-elf-gcc -march=rv32imac -mabi=ilp32 -ffreestanding -nostdlib "
        "-Wl,--no-relax,--no-warn-rwx-segments",
        "qemu-riscv32-static -cpu sifive-e31",
    ),
}
_HERE = Path(__file__).parent


def need_tools(target):
    for command in filter(None, TOOLS.get(target, ["node"])):
        need(shutil.which(command.split()[0]), command.split()[0])


def link(target, folder, source, *options):
    """With every library in the folder. Returns the program's path."""
    need_tools(target)
    (folder / "main.c").write_text(source)
    libraries = [*sorted(folder.glob("lib*.a")), "-lgcc" if target == "riscv32" else "-lm"]
    strict = "-std=c99", "-O2", "-Wall", "-Werror", "-Wl,--fatal-warnings"
    files = "-include", _HERE / "board.h", "main.c", _HERE / "board.c", *libraries
    subprocess.run(
        [*TOOLS[target][0].split(), *strict, *options, *files, "-o", "main"], cwd=folder, check=True
    )
    return folder / "main"


def execute(target, program, given=b""):
    command = [*TOOLS[target][1].split(), program]
    return subprocess.run(command, input=given, stdout=subprocess.PIPE, check=True, timeout=300).stdout


def run(target, folder, source, given=b""):
    return execute(target, link(target, folder, source), given)


def instructions(target, program, given=b""):
    """How many a Cortex-M executes in each function. QEMU logs a line for each, which ends in that name."""
    emulator = [*TOOLS[target][1].split(), program, "-singlestep", "-d", "exec,nochain"]
    pipe = subprocess.PIPE
    with subprocess.Popen(emulator, stdin=pipe, stdout=subprocess.DEVNULL, stderr=pipe) as process:
        process.stdin.write(given)
        process.stdin.close()
        counts = Counter(line.rpartition(b"]")[2] for line in process.stderr if line.startswith(b"Trace"))
    assert process.returncode == 0
    return Counter({name.strip().decode(): count for name, count in counts.items()})
