"""Refuse a step that cannot fit in memory, before it is begun."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

from seedwise.core.errors import InputError

_PROCESS = Path("/proc/self")


def check_memory(needed: float, step: str, remedy: str) -> None:
    """Refuse a step whose estimated size in bytes, ``needed``, exceeds the memory limit.

    ``step`` starts the error's sentence.
    """
    machine = psutil.virtual_memory().total
    limit = min([machine, *_cgroup_limits()])
    if needed > limit:
        holder = "this machine has" if limit == machine else "this container is limited to"
        cause = f"{step} needs about {needed / 1e9:,.1f} GB, and {holder} {limit / 1e9:,.1f} GB."
        raise InputError(cause, remedy)


def _cgroup_limits() -> Iterator[int]:
    """The memory limit of this process's control group, and of every group that contains it."""
    for file in _limit_files():
        with suppress(OSError, ValueError):  # A group without a limit has no file, or says "max".
            yield int(file.read_bytes())


def _limit_files() -> Iterator[Path]:
    """See cgroups(7) and proc_pid_mountinfo(5) for the formats that are read here."""
    try:
        memberships, mounts = (
            (_PROCESS / name).read_text(errors="replace").splitlines()
            for name in ("cgroup", "mountinfo")
        )
    except OSError:  # Only Linux has control groups.
        return
    groups = {
        controller: PurePosixPath(group)
        for _, controllers, group in (line.split(":", 2) for line in memberships)
        for controller in controllers.split(",")
    }
    for mount in mounts:
        fields = mount.split(" ")
        root, mount_point = fields[3:5]
        filesystem, options = fields[fields.index("-") + 1], fields[-1].split(",")
        if filesystem == "cgroup2":
            group, name = groups.get(""), "memory.max"
        elif filesystem == "cgroup" and "memory" in options:
            group, name = groups.get("memory"), "memory.limit_in_bytes"
        else:
            continue
        # A container sees only the part of the hierarchy that lies below the mount's root.
        if group is not None and group.is_relative_to(root):
            visible = group.relative_to(root)
            yield from (Path(mount_point, level, name) for level in (visible, *visible.parents))
