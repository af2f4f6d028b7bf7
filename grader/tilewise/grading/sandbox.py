"""Confines a child for good, before it sees an answer: Landlock for files, seccomp for the rest.

Neither needs root or user namespaces, and both are lists of what is allowed.
"""

import errno
import fcntl
import os
import resource
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from tilewise.hardware import nvcc

_LANDLOCK_ABI = 3  # Linux 6.2, the first that can forbid truncating a file
_LARGEST_FILE = 2**28
_CLONE_THREAD = 0x10000
_SYSTEM = "/usr /lib /lib64 /bin /sbin /etc/ld.so.cache /etc/alternatives /etc/localtime /sys"
_PROCESS_FACTS = "/proc/self /proc/cpuinfo /proc/meminfo /proc/stat /dev/urandom /dev/zero"
_PYTHON_CALLS = """
    read write readv writev pread64 pwrite64 close lseek dup dup2 dup3 pipe pipe2 sendto recvfrom
    open openat stat fstat lstat newfstatat statx statfs fstatfs access faccessat faccessat2
    readlink readlinkat getdents64 getcwd chdir fchdir umask mkdir mkdirat rmdir unlink unlinkat
    rename renameat renameat2 ftruncate fsync fdatasync fadvise64 sendfile copy_file_range
    mmap munmap mremap mprotect madvise brk futex membarrier rseq set_robust_list set_tid_address
    rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack restart_syscall exit exit_group
    poll ppoll select pselect6 nanosleep clock_nanosleep clock_gettime clock_getres gettimeofday
    time times getrusage getrandom sysinfo uname sched_yield sched_getaffinity getcpu getrlimit
    getpid getppid gettid getuid geteuid getgid getegid getgroups getresuid getresgid getpgrp
"""
# The compiler's processes, and the driver. No call here leaves the process group or connects.
_GPU_CALLS = """
    clone fork vfork execve wait4 waitid arch_prctl prctl ioctl flock fallocate close_range
    eventfd2 epoll_create1 epoll_ctl epoll_wait epoll_pwait memfd_create bind listen
    getsockopt setsockopt getsockname mlock munlock msync get_mempolicy set_mempolicy mbind
    sched_get_priority_max sched_get_priority_min sched_getparam sched_getscheduler getpriority
    listxattr llistxattr getxattr lgetxattr fgetxattr symlink symlinkat link linkat
"""
# Landlock does not govern these. Tools call them on their own outputs, so they succeed unheeded.
_IGNORED_BY_TOOLS = "chmod fchmod fchmodat utimensat"
_KEPT_VARIABLES = (
    "HOME",
    "PATH",
    "LD_LIBRARY_PATH",
    "PYTHONPATH",
    "LANG",
    "LC_ALL",
    "CUDA_",
    "NVIDIA_",
)


def environment() -> dict[str, str]:
    """The grader's variables without any that might be a credential."""
    return {
        name: value
        for name, value in os.environ.items()
        if any(
            name == kept or (kept[-1] == "_" and name.startswith(kept)) for kept in _KEPT_VARIABLES
        )
    }


def obstacle() -> str | None:
    """Why this machine cannot confine a process, found by trying; None if it can."""
    if sys.platform != "linux":
        return "the sandbox needs Linux"
    with tempfile.TemporaryDirectory() as scratch:
        trial = (
            "import sys; sys.path.append(sys.argv[2]); from tilewise.grading import sandbox; "
            "sandbox.enter(sys.argv[1], [], gpu=False)"
        )
        command = [sys.executable, "-P", "-c", trial, scratch, str(Path(__file__).parents[2])]
        result = subprocess.run(command, capture_output=True, text=True)
    return (
        "".join(result.stderr.strip().splitlines()[-1:]) or "it crashed"
        if result.returncode
        else None
    )


def enter(scratch: str, secrets: Sequence[str], *, gpu: bool) -> None:
    """From here on, this process and its children write only in `scratch`."""
    os.chdir(scratch)
    os.environ.update(HOME=scratch, TMPDIR=scratch, TILELANG_CACHE_DIR=f"{scratch}/cache")
    os.environ.update(TILELANG_TMP_DIR=f"{scratch}/cache/tmp")
    tempfile.tempdir, sys.dont_write_bytecode = scratch, True
    resource.setrlimit(resource.RLIMIT_FSIZE, (_LARGEST_FILE, _LARGEST_FILE))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    calls = _call_filter(gpu)
    _restrict_files(Path(scratch), [Path(secret).resolve() for secret in secrets], gpu)
    calls.load()


def _around(root: Path, secrets: list[Path]) -> Iterator[tuple[Path, bool]]:
    """`root` less the secrets inside it, as (path, whether its files may be read)."""
    if root in secrets:
        return
    leads_to_secret = any(root in secret.parents for secret in secrets)
    yield (
        root,
        not leads_to_secret,
    )  # imports need to list a folder, even if they cannot read it all
    if leads_to_secret:
        for child in root.iterdir():
            if not child.is_symlink():
                yield from _around(child, secrets)


def _restrict_files(scratch: Path, secrets: list[Path], gpu: bool) -> None:
    import landlock
    from landlock import FSAccess as Access

    if landlock.landlock_abi_version() < _LANDLOCK_ABI:
        raise OSError("the sandbox needs Landlock as in Linux 6.2 or later")
    roots = [*_SYSTEM.split(), *_PROCESS_FACTS.split(), sys.prefix, sys.base_prefix]
    roots += [*filter(None, sys.path), str(Path(__file__).parents[1])]
    devices = [Path(os.devnull)]
    if gpu:
        roots += ["/proc", *os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)]
        roots += [str(Path(compiler).resolve().parents[1]) for compiler in [nvcc()] if compiler]
        devices += Path("/dev").glob("nvidia*")
    rules = landlock.Ruleset()
    for root in {Path(root).resolve() for root in roots if root and os.path.exists(root)}:
        for path, readable in _around(root, secrets):
            access = Access.READ_FILE | Access.EXECUTE if readable else Access(0)
            with suppress(OSError):
                rules.allow(path, rules=access | Access.READ_DIR if path.is_dir() else access)
    rules.allow(*devices, rules=Access.all_file())
    if gpu:  # the driver names its threads there, and gives up if it cannot
        rules.allow("/proc/self/task", rules=Access.WRITE_FILE | Access.TRUNCATE)
    special = Access.MAKE_CHAR | Access.MAKE_BLOCK | Access.MAKE_SOCK
    rules.allow(scratch, rules=Access.all() & ~special)
    rules.apply()


def _call_filter(gpu: bool) -> Any:
    from pyseccomp import ALLOW, EQ, ERRNO, MASKED_EQ, Arg, SyscallFilter

    calls = SyscallFilter(ERRNO(errno.EACCES))

    def rule(action: int, names: str, *conditions: Arg) -> None:
        for name in names.split():
            with suppress(OSError):  # not every processor has every call
                calls.add_rule(action, name, *conditions)

    rule(ALLOW, _PYTHON_CALLS)
    rule(ERRNO(errno.ENOSYS), "clone3")  # its flags cannot be inspected; libc falls back to clone
    rule(ALLOW, "kill tgkill", Arg(0, EQ, os.getpid()))
    rule(ALLOW, "prlimit64 sched_setaffinity", Arg(0, EQ, 0))
    # Not F_SETOWN, which would direct a signal at another process.
    for command in (
        "DUPFD",
        "DUPFD_CLOEXEC",
        "GETFD",
        "SETFD",
        "GETFL",
        "SETFL",
        "SETLK",
        "SETLKW",
    ):
        rule(ALLOW, "fcntl", Arg(1, EQ, getattr(fcntl, f"F_{command}")))
    if gpu:
        rule(ALLOW, _GPU_CALLS)
        rule(
            ALLOW,
            "socket",
            Arg(0, EQ, socket.AF_UNIX),
            Arg(1, MASKED_EQ, 0xF, socket.SOCK_SEQPACKET),
        )
        rule(ERRNO(0), _IGNORED_BY_TOOLS)
    else:
        rule(ALLOW, "clone", Arg(0, MASKED_EQ, _CLONE_THREAD, _CLONE_THREAD))
    return calls
