"""The network, mount and PID namespaces that hold everything a run makes.

When the first process of a PID namespace ends, however it ends, the kernel kills the rest, and the
interfaces and mounts go with their last user. So there is no clean-up code to skip or get wrong.
"""

import ctypes
import os
import resource
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from testbed.emulator.child import Child
from testbed.emulator.commands import require_programs, require_root, run

RUN_DIR = Path("/run/railbed")
"""Sockets and logs. It is on the sandbox's own /run, so the host never sees it."""

UNSHARE = ("unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc")
CLONE_NEWNET = 0x40000000
NICENESS = -10

libc = ctypes.CDLL(None, use_errno=True)


def start(target: str, *args: object) -> Child:
    """Build an object as the first process of a new sandbox. It must begin with `furnish()`."""
    require_root()
    require_programs()
    run([*UNSHARE, "true"])
    return Child("emulator", target, *args, wrapper=UNSHARE)


def furnish() -> None:
    """Make a new sandbox usable from inside."""
    if os.getpid() != 1:
        raise RuntimeError("not the first process of a sandbox; this would alter the host")
    # A fresh /run also hides the sockets of the host's own Open vSwitch.
    run(["mount", "--no-mtab", "-t", "tmpfs", "-o", "mode=755", "railbed", "/run"])
    run(["mount", "--no-mtab", "-t", "sysfs", "sysfs", "/sys"])
    RUN_DIR.mkdir()
    disable_ipv6()
    run(["ip", "link", "set", "lo", "up"])
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 2**18), most_files))
    with suppress(PermissionError):  # refused in some containers; the verdict shows if it matters
        os.setpriority(os.PRIO_PROCESS, 0, NICENESS)


def set_sysctl(name: str, value: object) -> None:
    """Set a `net.` sysctl of the network namespace that this thread is in."""
    Path("/proc/sys/net", *name.split(".")).write_text(str(value))


def disable_ipv6() -> None:
    """Keep router solicitations and the like out of the counters."""
    with suppress(FileNotFoundError):  # a kernel without IPv6
        set_sysctl("ipv6.conf.default.disable_ipv6", 1)


@contextmanager
def network_of(pid: int) -> Iterator[None]:
    """Put this thread in a process's network namespace. Sockets and children made there stay."""
    with (
        Path("/proc/thread-self/ns/net").open("rb") as home,
        Path(f"/proc/{pid}/ns/net").open("rb") as away,
    ):
        checked(libc.setns(away.fileno(), CLONE_NEWNET))
        try:
            yield
        finally:
            checked(libc.setns(home.fileno(), CLONE_NEWNET))


def checked(status: int) -> int:
    """Raise for a C call that failed."""
    if status < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return status
