"""A control group's memory limit counts, wherever it is set in the hierarchy."""

from pathlib import Path

import pytest

from seedwise.core.errors import InputError
from seedwise.core.memory import check_memory

V1, V2 = "cgroup cgroup rw,memory", "cgroup2 cgroup2 rw"
UNLIMITED = "9223372036854771712"


@pytest.mark.parametrize(
    ("membership", "root", "filesystem", "files"),
    [
        ("0::/", "/", V2, {"memory.max": 10**8}),
        ("0::/pod/job", "/", V2, {"pod/memory.max": 10**8, "pod/job/memory.max": "max"}),
        ("0::/pod/job", "/", V2, {"pod/job/memory.max": 10**8, "pod/other/memory.max": 10}),
        ("4:memory:/docker/a1\n0::/", "/docker/a1", V1, {"memory.limit_in_bytes": 10**8}),
        (
            "5:cpu,cpuacct:/\n4:memory:/docker/a1/job",
            "/docker/a1",
            V1,
            {"memory.limit_in_bytes": UNLIMITED, "job/memory.limit_in_bytes": 10**8},
        ),
    ],
)
def test_the_tightest_limit_counts(membership, root, filesystem, files, here, monkeypatch):
    monkeypatch.setattr("seedwise.core.memory._PROCESS", here, raising=False)
    Path("cgroup").write_text(membership + "\n")
    Path("mountinfo").write_text(
        f"22 1 8:1 / / rw - ext4 /dev/sda1 rw\n40 22 0:36 {root} fs rw shared:9 - {filesystem}\n"
    )
    for name, limit in files.items():
        Path("fs", name).parent.mkdir(parents=True, exist_ok=True)
        Path("fs", name).write_text(f"{limit}\n")
    check_memory(10**8, "This", "")
    with pytest.raises(InputError, match=r"0\.2 GB, and this container is limited to 0\.1 GB"):
        check_memory(2 * 10**8, "This", "")


def test_without_control_groups_the_machines_memory_counts(here, monkeypatch):
    monkeypatch.setattr("seedwise.core.memory._PROCESS", here, raising=False)
    with pytest.raises(InputError, match="this machine has"):
        check_memory(10**18, "This", "")
