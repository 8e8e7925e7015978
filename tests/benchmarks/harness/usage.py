"""A process's CPU time and memory, as Linux counts them."""

import ctypes
import os
import time
from contextlib import suppress
from pathlib import Path

PR_SET_CHILD_SUBREAPER = 36


def cpu_seconds(pid: int) -> float:
    # The id that clock_getcpuclockid(3) gives. /proc counts only in ticks of 10 ms.
    return time.clock_gettime(~pid << 3 | 2)


def children_cpu_seconds(pid: int) -> float:
    """Of those that are running and those that have ended."""
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    running = [int(child) for file in lists for child in file.read_text().split()]
    after_name = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    ended_ticks = int(after_name[13]) + int(after_name[14])
    return sum(map(cpu_seconds, running)) + ended_ticks / os.sysconf("SC_CLK_TCK")


def adopt_orphans() -> None:
    """A command may exit without waiting for its worker, whose CPU time would then go to init."""
    if ctypes.CDLL(None, use_errno=True).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        raise OSError(ctypes.get_errno(), "cannot adopt orphans")


def reap_group(group: int) -> None:
    with suppress(ChildProcessError):
        while True:
            os.waitpid(-group, 0)


def resident_mib(pid: int) -> float:
    return _status_mib(pid, "VmRSS")


def peak_mib(pid: int) -> float:
    return _status_mib(pid, "VmHWM")


def reset_peak(pid: int) -> None:
    Path(f"/proc/{pid}/clear_refs").write_text("5")


def _status_mib(pid: int, field: str) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) / 1024
