"""Compiles an exported header, with every warning an error, and runs it here or on an emulated Cortex-M4F."""

import ctypes
import subprocess
from pathlib import Path
from typing import NamedTuple

import numpy as np

FIRMWARE = Path(__file__).parents[1] / "firmware"
STRICT = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wshadow", "-Wdouble-promotion", "-Werror"]
CORTEX_M4F = ["-mcpu=cortex-m4", "-mthumb", "-mfpu=fpv4-sp-d16", "-mfloat-abi=hard", "-O2"]
KNOWN_INSTRUCTIONS = 200_000  # In the loop that the firmware times first.

HOST = """
#include "model.h"
void alone(long rows, const cmac_real *x, cmac_real *y) {
    for (long i = 0; i < rows; i++) cmac_predict(x + i * CMAC_INPUTS, y + i * CMAC_OUTPUTS);
}
void in_order(long rows, const cmac_real *x, cmac_real *y, double dt, double payload, int *accepted) {
    cmac_state state;
    cmac_reset(&state);
    for (long i = 0; i < rows; i++, x += CMAC_INPUTS, y += CMAC_OUTPUTS)
        accepted[i] = cmac_next(&state, x, (cmac_real)dt, (cmac_real)payload, y);
}
const int outputs = CMAC_OUTPUTS, real_bytes = sizeof(cmac_real);
"""


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stderr[:3000]
    return done.stdout + done.stderr


class Host:
    """The header in a shared library, in a folder of its own."""

    def __init__(self, header, folder, flags=("-O0",)):
        (folder / "model.h").write_text(header)
        (folder / "host.c").write_text(HOST)
        run("gcc", *STRICT, *flags, "-shared", "-fPIC", folder / "host.c", "-o", folder / "host.so", "-lm")
        self._library = ctypes.CDLL(folder / "host.so")
        self._outputs, size = (ctypes.c_int.in_dll(self._library, k).value for k in ("outputs", "real_bytes"))
        self.real = np.dtype(f"f{size}")

    def predict(self, x, dt=None, payload=None):
        """As `Model.predict`. `accepted` then holds what `cmac_next` returned."""
        x, y = np.ascontiguousarray(x, self.real), np.full((len(x), self._outputs), np.nan, self.real)
        self.accepted, arguments = np.zeros(len(x), np.intc), (ctypes.c_long(len(x)), x.ctypes, y.ctypes)
        if dt is None and payload is None:
            self._library.alone(*arguments)
        else:
            numbers = ctypes.c_double(dt or 0), ctypes.c_double(payload or 0)
            self._library.in_order(*arguments, *numbers, self.accepted.ctypes)
        return y


class BoardRun(NamedTuple):
    y: np.ndarray
    instructions: np.ndarray  # For each row, to the 40 of one tick of the board's clock.
    flash: int  # Bytes of the model, with all that it needs of libm and libgcc.
    stack: int


def on_cortex_m4f(header, folder, x, outputs, dt):
    """Rows in order through `cmac_next`, in the header's precision."""
    real, suffix, dtype = ("float", "f", "<f4") if "typedef float" in header else ("double", "", "<f8")
    rows = ",\n".join("{" + ", ".join(f"{value.hex()}{suffix}" for value in row) + "}" for row in x.tolist())
    (folder / "model.h").write_text(header)
    (folder / "rows.h").write_text(
        f"typedef {real} real;\nenum {{ INPUTS = {x.shape[1]}, OUTPUTS = {outputs} }};\n"
        f"#define DT {dt!r}{suffix}\nstatic const real rows[][INPUTS] = {{{rows}}};\n"
    )
    gcc, model, image = ["arm-none-eabi-gcc", *CORTEX_M4F], folder / "model.o", folder / "board.elf"
    run(*gcc, *STRICT, "-DCMAC_API=", "-ffunction-sections", "-c", "-x", "c", folder / "model.h", "-o", model)
    link = [*gcc, "-nostartfiles", "--specs=nano.specs", "-Wl,--gc-sections", "-o", image, model]
    run(*link, "-Wl,--entry=cmac_next", "-lm")
    flash = sum(map(int, run("arm-none-eabi-size", image).splitlines()[1].split()[:2]))
    run(*link, "-I", folder, "-T", FIRMWARE / "board.ld", FIRMWARE / "board.c", "-lm")
    board = ["-M", "mps2-an386", "-display", "none", "-nic", "none", "-semihosting", "-icount", "shift=0"]
    printed = run("qemu-system-arm", *board, "-kernel", image).splitlines()
    known, *lines, stack = (bytes.fromhex(line) for line in printed if line.isalnum())
    ticks = np.frombuffer(b"".join([known, *lines[::2]]), "<u4")
    y = np.frombuffer(b"".join(lines[1::2]), dtype).reshape(len(x), outputs)
    return BoardRun(y, ticks[1:] / ticks[0] * KNOWN_INSTRUCTIONS, flash, int.from_bytes(stack, "little"))
