"""Composites, blueprints and Clusters. Each function yields rows of (what, system, figures)."""

import time

import yaml

from benchmarks.harness.meter import resident_mib
from benchmarks.harness.rig import rig
from benchmarks.harness.systems import TRIMTAB
from tests.support.composites import OWN_NAME, Blueprint, note, ready
from tests.support.manifests import config_map, manifest, secret

API = "trimtab.dev/v1alpha1"
_CHILDREN = 10
_REST_SECONDS = 20
_OF_AN_INSTANCE = 5
_FEW = 10
_PER_NAMESPACE = 100
_EDITS = 20
# Longer than a blueprint gathers its instances' news, so that no two edits share one of its passes.
_APART_SECONDS = 2.5


def placed(obj, namespace, group):
    obj["metadata"] |= {"namespace": namespace, "labels": {"group": group}}
    return obj


def composite(bench, group, name, *, chained=False, suffix="", **spec):
    children = []
    for index in range(_CHILDREN):
        value = f"${{c{index - 1}.metadata.uid}}" if chained and index else "${inputs.word}"
        template = config_map(f"{name}-{index}{suffix}", {"value": value})
        children.append({"id": f"c{index}", "template": template})
    spec = {"inputs": {"word": "hello"}, "children": children, "interval": "15s", **spec}
    return placed(manifest(API, "Composite", name, spec=spec), bench.namespace(group), group)


def writes_at_rest(bench):
    bench.settle()
    before = bench.writes()
    time.sleep(_REST_SECONDS)
    return round(bench.writes() - before)


def composites(options):
    """Many Composites of ten ConfigMaps, and one whose ten are a chain."""
    spent, counts = [], (50,) if options.small else (20, 200)
    for count in counts:
        with rig() as bench:
            stacks = [composite(bench, "flat", f"flat-{index}") for index in range(count)]
            with bench.meter() as meter:
                bench.converge(stacks)
            spent.append(meter.cpu)
            figures = {
                "wall s": meter.wall,
                "CPU ms a child": 1000 * meter.cpu / count / _CHILDREN,
                "peak MiB": meter.peak,
            }
            if count != counts[0]:
                figures[f"CPU against {counts[0]}"] = spent[-1] / spent[0]
            if count == counts[-1]:
                figures["writes at rest"] = writes_at_rest(bench)
                seconds = bench.converge([composite(bench, "chain", "chain", chained=True)])
                yield "a chain of 10 ConfigMaps", TRIMTAB.name, {"wall s": seconds}
        yield f"{count} Composites of 10", TRIMTAB.name, figures


def clusters(options):
    """One Composite over many Clusters. They share an API server, but not a client."""
    for count in (20,) if options.small else (10, 100):
        with rig() as bench, rig(None) as target:
            namespace = target.namespace(bench.namespace("fleet"))
            kubeconfig, members = yaml.safe_load(target.cluster.kubeconfig.read_text()), []
            for name in (f"edge-{index}" for index in range(count)):
                # Equal kubeconfigs would share one client, and flatter the result.
                text = f"# {name}\n{yaml.safe_dump(kubeconfig)}"
                bench.cluster.apply(secret(name, {"value": text}), namespace)
                spec = {"kubeConfig": {"secretRef": {"name": name}}}
                members.append(
                    placed(manifest(API, "Cluster", name, spec=spec), namespace, "fleet")
                )
            stack = composite(
                bench, "fleet", "stack", suffix="-${cluster.metadata.name}", clusters={}
            )
            idle = resident_mib(bench.pids)
            with bench.meter() as meter:
                bench.converge(members)
                bench.converge([stack])
            figures = {
                "wall s": meter.wall,
                "CPU ms a cluster": 1000 * meter.cpu / count,
                "MiB a cluster": (resident_mib(bench.pids) - idle) / count,
                "writes at rest": writes_at_rest(bench),
            }
        yield f"10 children on each of {count} Clusters", TRIMTAB.name, figures


def _instance(bench, blueprint, index, word="hello"):
    obj = {"apiVersion": f"{blueprint.group}/v1", "kind": "Greeting", "spec": {"word": word}}
    namespace = bench.namespace(f"tenant-{index // _PER_NAMESPACE}")
    return placed(obj | {"metadata": {"name": f"app-{index}"}}, namespace, "apps")


def _edit_cost(bench, blueprint, label):
    bench.settle()
    before = bench.metric("rest_client_requests_total")
    with bench.meter() as meter:
        for number in range(_EDITS):
            bench.converge([_instance(bench, blueprint, 0, f"{label}-{number}")])
            time.sleep(_APART_SECONDS)
    requests = bench.metric("rest_client_requests_total") - before
    return {"CPU ms": 1000 * meter.cpu / _EDITS, "requests": requests / _EDITS}


def blueprints(options):
    """Instances of five ConfigMaps, and what one's edit costs among ten and among all."""
    count = 100 if options.small else 1000
    with rig() as bench:
        blueprint = Blueprint(bench.cluster, bench.namespace("platform"))
        children = (
            note(f"c{n}", f"{OWN_NAME}-{n}", word="${inputs.word}") for n in range(_OF_AN_INSTANCE)
        )
        ready(bench.cluster, blueprint.ns, blueprint.manifest(*children))
        instances = [_instance(bench, blueprint, index) for index in range(count)]
        bench.converge(instances[:_FEW])
        few = _edit_cost(bench, blueprint, "few")
        with bench.meter() as meter:
            bench.converge(instances[_FEW:])
            bench.settle()
        figures = {
            "wall s": meter.wall,
            "CPU ms a child": 1000 * meter.cpu / (count - _FEW) / _OF_AN_INSTANCE,
            "peak MiB": meter.peak,
            "writes at rest": writes_at_rest(bench),
        }
        yield f"{count} instances of {_OF_AN_INSTANCE}", TRIMTAB.name, figures
        many = _edit_cost(bench, blueprint, "many")
    yield f"one edit among {_FEW}", TRIMTAB.name, few
    ratio = {f"CPU against {_FEW}": many["CPU ms"] / few["CPU ms"]}
    yield f"one edit among {count}", TRIMTAB.name, many | ratio
