"""Several runs of one benchmark: their medians, or an earlier commit beside today's code."""

import statistics
from collections import defaultdict

from benchmarks.harness.rig import VERSION
from tests.support.released import TODAY


def medians(benchmark, options, rounds):
    """The benchmark's rows. A ratio is the median of those that each run gave."""
    if rounds == 1:
        yield from benchmark(options)
        return
    for rows in zip(*(list(benchmark(options)) for _ in range(rounds)), strict=True):
        what, system, names = rows[0]
        yield what, system, {n: statistics.median(row[2][n] for row in rows) for n in names}


def compare(benchmark, options, earlier, rounds):
    """Lines of a table. Every figure is a cost, so a ratio below 1 is a gain."""
    samples = defaultdict(lambda: {earlier: [], TODAY: []})
    for count in range(rounds):
        # They take turns to go first, in case the machine is getting faster or slower.
        for version in (TODAY, earlier) if count % 2 else (earlier, TODAY):
            for what, _, figures in _rows(benchmark, options, version):
                for name, value in figures.items():
                    samples[what, name][version].append(value)
    yield _line(benchmark.__name__, "", earlier.name, TODAY.name, "ratio")
    for (what, name), values in samples.items():
        then, now = (statistics.median(values[version]) for version in (earlier, TODAY))
        yield _line(f"  {what}", name, number(then), number(now), _ratio(then, now))


def number(value):
    return f"{value:.0f}" if isinstance(value, int) or value >= 100 else f"{value:.3g}"


def _rows(benchmark, options, version):
    token = VERSION.set(version)
    try:
        return list(benchmark(options))
    finally:
        VERSION.reset(token)


def _ratio(then, now):
    if then == 0:
        return "same" if now == 0 else "from 0"
    return f"{now / then:.2f}"


def _line(what, figure, then, now, ratio):
    return f"{what:42} {figure:20} {then:>8} {now:>8} {ratio:>7}"
