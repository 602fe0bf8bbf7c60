"""How much memory this process holds."""

import os
import subprocess
from pathlib import Path

MIB = 2**20


def resident_bytes() -> int:

    if (pages := Path("/proc/self/statm")).exists():
        return int(pages.read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    return 1024 * int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(os.getpid())]))
