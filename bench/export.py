"""The code, state, stack and instructions of an exported Elman(8) with 4 inputs and RTRL, in float32.

It needs the cross-compilers and QEMU that .ci/run installs. Nothing is timed, so the machine may be busy.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from reporting import GOAL_COLUMNS, at_most, print_setup, print_table

from streamrnn import SGD

sys.path += [str(Path(__file__).parents[1] / folder) for folder in ("tests", "tests/export")]

from replay import Exported, peer_instructions_per_tick, stream, trained

TARGETS = "cortex-m4", "cortex-m7", "riscv32", "wasm"


def main() -> None:
    print_setup()
    learners = {"Adam": trained(), "SGD": trained(optimizer=SGD(0.01)), "Frozen": trained()}
    learners["Frozen"].freeze()
    sizes, counts = [], []
    with TemporaryDirectory() as folder:
        for target in TARGETS:
            for name in ("Adam", "Frozen"):
                device = Exported(learners[name], Path(folder, target, name), target)
                library, used = device.library, device.run(stream(2000))[2] or None
                sizes.append(
                    [target, name, library.code_bytes, library.state_bytes, library.stack_bytes, used]
                )
        peer = peer_instructions_per_tick("cortex-m4", folder)
        for name, learner in learners.items():
            count = Exported(learner, Path(folder, name), "cortex-m4").instructions_per_tick()
            goal = [None] * 3 if learner.frozen else at_most(count / peer, 1.5)
            counts.append([name, count, *goal])
    note = "After 600 ticks. Code includes read-only data and the first state, but not libm or libgcc."
    print_table("Bytes", ["Target", "Learner", "Code", "State", "Stack, at most", "Stack used"], sizes, note)
    note = f"Under QEMU, with libm and libgcc. peers/elman.c, with SGD and no guards, takes {peer:,.0f}."
    print_table("Instructions for a tick on a Cortex-M4", ["Learner", "Count", *GOAL_COLUMNS], counts, note)


if __name__ == "__main__":
    main()
