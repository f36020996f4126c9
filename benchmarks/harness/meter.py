"""What some processes, with their children, use during a stretch of time."""

import contextlib
import threading
import time

import psutil

MIB = 2**20


def cpu_seconds(pid):
    """A process's own time and that of its children, both finished and running."""
    total = 0.0
    for process in family(pid):
        with contextlib.suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def child_seconds(pid):
    return cpu_seconds(pid) - sum(psutil.Process(pid).cpu_times()[:2])


def resident_mib(pids, *, children=False):
    total = 0
    for pid in pids:
        for process in family(pid) if children else [psutil.Process(pid)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                # Between its start and its exec, a child shows its parent's memory as its own.
                if process.pid == pid or process.cmdline() != process.parent().cmdline():
                    total += process.memory_info().rss
    return total / MIB


def family(pid):
    process = psutil.Process(pid)
    return [process, *process.children(recursive=True)]


class Meter:
    """After the block: `wall`, `cpu`, `child_cpu` and `server_cpu` in seconds, and peaks in MiB.

    `cpu` and `peak_all` include the children, and `peak` is of the processes themselves.
    """

    def __init__(self, pids, server_pid):
        self._pids, self._server = pids, server_pid
        self._done = threading.Event()
        self._sampler = threading.Thread(target=self._sample)
        self.peak = self.peak_all = 0.0

    def __enter__(self):
        self._began = self._read()
        self._sampler.start()
        return self

    def __exit__(self, *_):
        ended = self._read()
        self.wall, self.cpu, self.child_cpu, self.server_cpu = (
            b - a for a, b in zip(self._began, ended, strict=True)
        )
        self._done.set()
        self._sampler.join()

    def cost(self, count):
        """The figures of a block that did `count` things."""
        return {
            "wall s": self.wall,
            "CPU ms each": 1000 * self.cpu / count,
            "of that in children": 1000 * self.child_cpu / count,
            "API server ms each": 1000 * self.server_cpu / count,
            "peak MiB": self.peak,
            "with children": self.peak_all,
        }

    def _read(self):
        ours = (sum(map(seconds, self._pids)) for seconds in (cpu_seconds, child_seconds))
        return time.monotonic(), *ours, cpu_seconds(self._server)

    def _sample(self):
        while True:
            self.peak = max(self.peak, resident_mib(self._pids))
            self.peak_all = max(self.peak_all, resident_mib(self._pids, children=True))
            if self._done.wait(0.5):
                return
