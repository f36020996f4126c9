"""Run benchmarks by name, and print each figure as it comes."""

import argparse
import compileall
import os
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks import (
    composites,
    drift,
    floor,
    gates,
    latency,
    neighbours,
    plans,
    replicas,
    requests,
    sources,
    ui,
    volume,
)
from benchmarks.harness.comparison import compare, medians, number
from benchmarks.harness.systems import TRIMTAB, System, best_flux
from tests.support.released import RELEASES, TODAY, MissingCommit, checkout

USUAL = (
    volume.throughput,
    requests.requests,
    latency.slow_pods,
    latency.chain,
    latency.stuck,
    latency.large,
    neighbours.webhook,
    composites.composites,
    composites.clusters,
    sources.index,
    replicas.failover,
)
ON_REQUEST = (
    volume.scale,
    floor.floor,
    composites.blueprints,
    drift.drift,
    volume.churn,
    volume.flux_settings,
    neighbours.footprint,
    gates.gates,
    plans.plan,
    ui.ui,
)
BENCHMARKS = {benchmark.__name__: benchmark for benchmark in (*USUAL, *ON_REQUEST)}


@dataclass(frozen=True)
class Options:
    releases: int
    minutes: float
    charts: Path
    # Trimtab and, if its programs were given, Flux at its best.
    systems: tuple[System, ...]
    # Whether the helm command is measured too.
    with_helm: bool
    small: bool
    flux_local: Path | None = None

    def chart(self, name):
        archives = sorted(self.charts.glob(f"{name}-*.tgz"))
        if not archives:
            raise SystemExit(f"no archive of the chart {name} in {self.charts}: see --charts")
        return archives[-1]


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    parser.add_argument("--releases", type=int, help="how many, at least 10 (default 100)")
    parser.add_argument(
        "--small", action="store_true", help="30 releases, and fewer of everything else"
    )
    parser.add_argument(
        "--against",
        metavar="COMMIT",
        help=f"run that commit too, such as {RELEASES[-1]}, and print today's figures as ratios",
    )
    parser.add_argument("--rounds", type=int, default=1, help="take the median of so many runs")
    parser.add_argument(
        "--minutes", type=float, default=60, help="how long churn runs and scale rests (default 60)"
    )
    parser.add_argument(
        "--charts",
        type=Path,
        default=Path(__file__).resolve().parents[2] / "shared" / "charts",
        help="a folder with archives of podinfo and kube-prometheus-stack",
    )
    parser.add_argument("--flux-bin", type=Path, help="holds helm-controller and source-controller")
    parser.add_argument("--flux-local", type=Path, help="the program to run beside `plan`")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(BENCHMARKS):
        parser.error(f"no benchmark is named {min(unknown)}")
    if arguments.releases is None:
        arguments.releases = 30 if arguments.small else 100
    if arguments.releases < 10:
        parser.error("--releases must be at least 10")
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    if arguments.against and arguments.flux_bin:
        parser.error("--against compares two versions of Trimtab, and takes no --flux-bin")
    if arguments.flux_local and not os.access(arguments.flux_local, os.X_OK):
        parser.error(f"{arguments.flux_local} is no program")
    try:
        earlier = checkout(arguments.against) if arguments.against else None
    except MissingCommit as error:
        parser.error(str(error))
    systems = [TRIMTAB]
    if folder := arguments.flux_bin:
        for program in ("helm-controller", "source-controller"):
            if not os.access(folder / program, os.X_OK):
                parser.error(f"{folder} holds no program named {program}")
        systems.append(best_flux(folder))
    options = Options(
        arguments.releases,
        arguments.minutes,
        arguments.charts,
        tuple(systems),
        with_helm=earlier is None,
        small=arguments.small,
        flux_local=arguments.flux_local,
    )

    # Otherwise the first start would pay for compiling. An earlier commit comes with its bytecode.
    compileall.compile_dir(TODAY.root / "operator", quiet=1)
    memory = psutil.virtual_memory().total / 2**30
    print(f"{os.cpu_count()} cores, {memory:.0f} GiB, load {os.getloadavg()[0]:.1f} at the start")
    for benchmark in [BENCHMARKS[name] for name in arguments.names] or USUAL:
        if earlier:
            print(*compare(benchmark, options, earlier, arguments.rounds), sep="\n", flush=True)
            continue
        for what, system, figures in medians(benchmark, options, arguments.rounds):
            shown = ", ".join(f"{name} {number(value)}" for name, value in figures.items())
            print(f"{what:40} {system:30} {shown}", flush=True)


if __name__ == "__main__":
    main()
