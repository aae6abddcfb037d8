"""What this process may use. A container has less than its host, whose figures Python reports."""

import math
import os
import socket
from contextlib import suppress
from functools import cache
from pathlib import Path

_CGROUP = Path("/sys/fs/cgroup")
_MEMORY_FILES = ("memory.max", "memory/memory.limit_in_bytes")
_QUOTA_FILES = (("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"))
"""In cgroups 2 and 1. Where there is no limit, they read `max` or -1."""


def memory_bytes() -> int:
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for name in _MEMORY_FILES:
        with suppress(OSError, ValueError):
            limits.append(int((_CGROUP / name).read_text()))
    return min(limits)


@cache
def cores() -> int:
    limits = [os.cpu_count() or 1]
    for names in _QUOTA_FILES:
        with suppress(OSError, ValueError):
            quota, period = " ".join((_CGROUP / name).read_text() for name in names).split()
            if int(quota) > 0:
                limits.append(math.ceil(int(quota) / int(period)))
    return min(limits)


def process_space() -> str:
    """Equal where process ids mean the same. Containers may share a host name, but not this."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{socket.gethostname()} {boot} {os.readlink('/proc/self/ns/pid')}"
    except OSError:  # This is not Linux, so not a container.
        return socket.gethostname()
