"""A loopback-only network namespace, and control of the processes inside it. Linux only."""

import contextlib
import ctypes
import fcntl
import os
import signal
import socket
import struct
import time
from collections.abc import Callable
from pathlib import Path

CLONE_NEWUSER = 0x10000000
CLONE_NEWNET = 0x40000000
PR_SET_CHILD_SUBREAPER = 36
SIOCSIFFLAGS = 0x8914
IFF_UP = 0x1

# In seconds. Only a hang comes near it: no test depends on how long something takes.
PATIENCE = 120


def isolate() -> None:
    """Takes this process, and all that it starts, off the network.

    Call it before starting any thread. It raises OSError rather than go on with a network.
    """
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.unshare(CLONE_NEWNET) != 0:
        uid, gid = os.getuid(), os.getgid()
        if libc.unshare(CLONE_NEWUSER | CLONE_NEWNET) != 0:
            raise OSError(ctypes.get_errno(), "cannot create a network namespace")
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{uid} {uid} 1")
        Path("/proc/self/gid_map").write_text(f"{gid} {gid} 1")
    with socket.socket() as control:
        fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


def adopt_orphans() -> None:
    """Makes this process the parent of the descendants that lose theirs."""
    if ctypes.CDLL(None, use_errno=True).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) != 0:
        raise OSError(ctypes.get_errno(), "cannot adopt orphaned processes")


def descendants() -> list[int]:
    """Lists the live processes that this one started, directly or not, parents first."""
    children: dict[int, list[int]] = {}
    seen: set[int] = set()
    # A process may start another and end between the listing and the reading.
    while fresh := {int(name) for name in os.listdir("/proc") if name.isdigit()} - seen:
        seen |= fresh
        for process in sorted(fresh):
            with contextlib.suppress(OSError, ValueError):
                stat = Path(f"/proc/{process}/stat").read_bytes()
                state, parent = stat.rpartition(b")")[2].split()[:2]
                if state != b"Z":
                    children.setdefault(int(parent), []).append(process)
    found = [os.getpid()]
    for pid in found:
        found.extend(children.get(pid, []))
    return found[1:]


def end_descendants() -> None:
    """Kills whatever this process started that is still running."""
    while pids := descendants():
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.02)


def wait_until(condition: Callable[[], object], what: str) -> None:
    """Polls until `condition` holds."""
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting until {what}")
        time.sleep(0.05)
