"""Runs helm and kustomize so that no chart can hold up the others, or outlive its caller.

A process gets only the environment it is given. Whatever may hold a Secret travels in a file that
lives in memory, and never on the command line. Only Linux has such files. Elsewhere it is a
temporary file that its owner alone can read, for as long as the process runs.
"""

import asyncio
import contextlib
import functools
import math
import os
import resource
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TypeVar

from trimtab import memory, tenants

DEADLINE = 120.0
MAX_OUTPUT = 128 * 2**20

_TURN = 3.0
"""Seconds after which a process, probably waiting for a network, stops counting against cores."""
_SLOW_PER_CORE = 4
# Room for the largest Secret, escaped: one that was cut short would not be recognised.
_MAX_COMPLAINT = 8 * 2**20
_INLINE_BYTES = 32 * 1024
# Go collects no garbage until its heap is this large, if the container has room for that.
_MAX_GARBAGE = 512 * 2**20
# Address space that a Go program maps and mostly leaves untouched, such as its threads' stacks.
_UNTOUCHED = 256 * 2**20

_ENVIRONMENT = {
    # These processes are too short-lived to gain from collecting garbage or from more threads.
    "GOGC": "off",
    "GOMAXPROCS": "1",
    # Nobody reads the samples that Go takes of their allocations.
    "GODEBUG": "memprofilerate=0",
    # A home that cannot exist means no plugins, no repositories and no discovery cache to write.
    "HOME": "/proc/none",
    # Helm links in kubectl, which unpacks the catalogue of its help texts at every start: a
    # quarter of a small render. This language has almost none, and Helm's own words stay English.
    "LC_ALL": "fr_FR.UTF-8",
}

T = TypeVar("T")


class ProcessError(Exception):
    """A program failed. The text is what it said, and is not redacted yet."""


class _CrowdedOut(ProcessError):
    """A program was stopped for lack of memory, though it kept within its own allowance."""


@dataclass(frozen=True)
class _Limits:
    processes: tenants.Pool
    cores: tenants.Pool
    # For a process that was crowded out. The others make way for it, so there is only one.
    second_try: tenants.Pool


@dataclass(frozen=True)
class MemoryFile:
    """A file that a child process can open by `path`, any number of times, if it inherits it."""

    file: IO[bytes]
    path: str

    def read(self, limit: int) -> bytes:
        self.file.seek(0)
        return self.file.read(limit)


@contextlib.contextmanager
def memory_file(content: bytes = b"") -> Iterator[MemoryFile]:
    with contextlib.ExitStack() as stack:
        if sys.platform == "linux":
            file: IO[bytes] = stack.enter_context(os.fdopen(os.memfd_create("trimtab"), "w+b"))
            path = f"/dev/fd/{file.fileno()}"
        else:
            # On macOS all who open /dev/fd/N share one offset, so Helm's second read finds nothing.
            file = stack.enter_context(tempfile.NamedTemporaryFile(prefix="trimtab-"))
            path = file.name
        file.write(content)
        file.flush()
        file.seek(0)
        yield MemoryFile(file, path)


async def run(
    command: Sequence[str | Path | bytes],
    *,
    environment: Mapping[str, str | bytes] | None = None,
    stdin: bytes = b"",
    deadline: float = DEADLINE,
    observe: Callable[[float], None] | None = None,
) -> bytes:
    """Return what the command prints.

    An argument or variable given as bytes is replaced by the path of a memory file that holds
    them. The files are made only once it is this process's turn, so a queue holds no descriptors.
    ``observe`` is told how long the process ran. A command that has to make way for others'
    memory is run again, so it must change nothing.
    """
    attempt = functools.partial(_run_once, command, environment or {}, stdin, deadline, observe)
    try:
        return await attempt(preferred=False)
    except _CrowdedOut:
        async with _limits(asyncio.get_running_loop()).second_try.place():
            return await attempt(preferred=True)


async def _run_once(
    command: Sequence[str | Path | bytes],
    environment: Mapping[str, str | bytes],
    stdin: bytes,
    deadline: float,
    observe: Callable[[float], None] | None,
    *,
    preferred: bool,
) -> bytes:
    limits, tenant = _limits(asyncio.get_running_loop()), tenants.current()
    async with limits.processes.place(), contextlib.AsyncExitStack() as stack:
        await limits.cores.acquire(tenant)
        turn = stack.enter_context(contextlib.ExitStack())
        turn.callback(limits.cores.release, tenant)
        stack.callback(asyncio.get_running_loop().call_later(_TURN, turn.close).cancel)
        inherited: list[int] = []

        def text(value: str | Path | bytes) -> str:
            if not isinstance(value, bytes):
                return value if isinstance(value, str) else str(value.absolute())
            passed = stack.enter_context(memory_file(value))
            inherited.append(passed.file.fileno())
            return passed.path

        arguments = [text(argument) for argument in command]
        variables = {name: text(value) for name, value in environment.items()}
        variables["GOMEMLIMIT"] = str(min(_MAX_GARBAGE, memory.room() // (_cores() + 1)))
        source, output, errors = (stack.enter_context(memory_file(c)) for c in (stdin, b"", b""))
        program = Path(arguments[0]).name
        if observe:
            started = time.monotonic()
            stack.callback(lambda: observe(time.monotonic() - started))
        try:
            process = await asyncio.create_subprocess_exec(
                *arguments,
                env=_ENVIRONMENT | variables,
                cwd="/",
                stdin=source.file,
                stdout=output.file,
                stderr=errors.file,
                pass_fds=inherited,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            raise ProcessError(f"{program} could not be started: {error}") from None
        files = [*inherited, *(each.file.fileno() for each in (source, output, errors))]
        with memory.guarded(process.pid, files=files, preferred=preferred) as child:
            _limit_allocations(child)
            status = await _finish(process, program, deadline)
        if status and child.killed_for is memory.Shortage.CROWDED_OUT:
            raise _CrowdedOut(child.explain(program))
        if status:
            raise ProcessError(_complaint(program, child, status, errors.read(_MAX_COMPLAINT)))
        size = os.fstat(output.file.fileno()).st_size
        if size > MAX_OUTPUT:
            raise ProcessError(f"{program} printed more than {MAX_OUTPUT >> 20} MiB")
        return output.read(size)


def _limit_allocations(child: memory.ChildProcess) -> None:
    """Have the kernel refuse a huge allocation outright, before any of it is used."""
    if sys.platform == "linux":
        most = child.allowance + _UNTOUCHED
        with contextlib.suppress(OSError):
            resource.prlimit(child.pid, resource.RLIMIT_DATA, (most, most))


async def _finish(process: asyncio.subprocess.Process, program: str, deadline: float) -> int:
    try:
        async with asyncio.timeout(deadline):
            return await process.wait()
    except TimeoutError:
        raise ProcessError(f"{program} did not finish within {deadline:g} seconds") from None
    finally:
        if process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                process.kill()
            await process.wait()


def _complaint(program: str, child: memory.ChildProcess, status: int, errors: bytes) -> str:
    said = errors.decode(errors="replace").strip()
    # Warnings come first; both programs open their verdict with "Error: ".
    _, found, verdict = f"\n{said}".partition("\nError: ")
    if found:
        return verdict
    if child.killed_for or "out of memory" in said or "cannot allocate memory" in said:
        return child.explain(program)
    ending = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
    return ": ".join([f"{program} {ending}", *said.splitlines()[:1]])


@functools.lru_cache(maxsize=8)
def _limits(_loop: asyncio.AbstractEventLoop) -> _Limits:
    cores = _cores()
    processes = cores * _SLOW_PER_CORE
    return _Limits(
        processes=tenants.Pool(processes, reserve=processes),
        # A core is given up within _TURN in any case, so a small reserve is enough.
        cores=tenants.Pool(cores, reserve=1),
        second_try=tenants.Pool(1, reserve=0),
    )


@functools.cache
def _cores() -> int:
    """Return how many cores this container may use, at most 8: each render needs memory too."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    with contextlib.suppress(OSError, ValueError):
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        cores = min(cores, math.ceil(quota / period))
    return min(cores, 8)


async def off_loop(size: int, work: Callable[[], T]) -> T:
    """Do `work` on `size` bytes in a thread, unless it is too little to be worth the hand-over."""
    return work() if size < _INLINE_BYTES else await asyncio.to_thread(work)
