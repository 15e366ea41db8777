"""The limits that SLURM or a container has set on this process's control groups."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

OWN_CGROUPS, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def _folders(controller: str) -> Iterator[Path]:
    """Those of this process's group, and of every group above it."""
    if not OWN_CGROUPS.exists():
        return
    for line in OWN_CGROUPS.read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers and controller not in controllers.split(","):
            continue
        mount = CGROUPS / controller if controllers else CGROUPS  # cgroup v1, or v2
        group = Path(path.lstrip("/"))
        for folder in (group, *group.parents):
            yield mount / folder


def memory_limit() -> float:
    """In bytes."""
    limits = [math.inf]
    for folder in _folders("memory"):
        for name in ("memory.max", "memory.limit_in_bytes"):
            with suppress(OSError, ValueError):  # a group without a limit has no file, or "max"
                limits.append(int((folder / name).read_text()))
    return min(limits)


def cpu_limit() -> float:
    """In cores."""
    limits = [math.inf]
    for folder in _folders("cpu"):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):
                text = " ".join((folder / name).read_text() for name in names)
                quota, period = map(int, text.split())
                if quota > 0:
                    limits.append(quota / period)
    return min(limits)
