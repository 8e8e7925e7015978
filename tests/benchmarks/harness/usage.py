"""A process's CPU time and memory, as Linux counts them."""

import ctypes
import os
import resource
import time
from contextlib import suppress
from pathlib import Path

PR_SET_CHILD_SUBREAPER = 36


def cpu_seconds(pid: int) -> float:
    # The id that clock_getcpuclockid(3) gives. /proc counts only in ticks of 10 ms.
    return time.clock_gettime(~pid << 3 | 2)


def children_cpu_seconds(pid: int) -> float:
    """Of those that are running and those that have ended."""
    after_name = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    ended_ticks = int(after_name[13]) + int(after_name[14])
    return sum(map(cpu_seconds, children(pid))) + ended_ticks / os.sysconf("SC_CLK_TCK")


def tree_cpu_seconds(pid: int) -> float:
    return cpu_seconds(pid) + children_cpu_seconds(pid)


def children(pid: int) -> list[int]:
    found: list[int] = []
    for thread in Path(f"/proc/{pid}/task").iterdir():
        # A thread may end meanwhile.
        with suppress(FileNotFoundError, ProcessLookupError):
            found += map(int, (thread / "children").read_text().split())
    return found


def wait_until_idle(pid: int, seconds: float = 120) -> None:
    """Until it uses under a fiftieth of a core."""
    deadline, pause = time.monotonic() + seconds, 0.25
    while time.monotonic() < deadline:
        before = tree_cpu_seconds(pid)
        time.sleep(pause)
        if tree_cpu_seconds(pid) - before < pause / 50:
            return
    raise RuntimeError(f"process {pid} is still busy after {seconds} s")


def descriptors(pid: int) -> int:
    return len(os.listdir(f"/proc/{pid}/fd"))


def mappings(pid: int) -> int:
    return Path(f"/proc/{pid}/maps").read_bytes().count(b"\n")


def allow_open_files() -> None:
    """As many as the system lets this process have."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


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


def tree_resident_mib(pid: int) -> float:
    return sum(map(resident_mib, [pid, *children(pid)]))


def peak_mib(pid: int) -> float:
    return _status_mib(pid, "VmHWM")


def reset_peak(pid: int) -> None:
    Path(f"/proc/{pid}/clear_refs").write_text("5")


def _status_mib(pid: int, field: str) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) / 1024
