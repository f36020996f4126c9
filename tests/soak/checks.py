"""What must hold, judged from the API servers, their audit logs, the proxy and real helm alone.

Each check yields its violations.
"""

import base64
import json
from collections import defaultdict

from tests.soak.specs import BLUEPRINT, COMPOSITE, HUB, INSTANCE, NAMESPACE, RELEASE
from tests.soak.traces import PLACES
from tests.support.cluster import condition, has_condition

_MAX_HISTORY = 5


def _named(scene, kind, sites=None):
    """By site and name."""
    return {
        (site, obj["metadata"]["name"]): obj
        for site in sites or scene.sites
        for obj in scene.sites[site].list(kind, NAMESPACE)
    }


def _releases(scene):
    asked = scene.workload.expected.asked.values()
    return [(each.site, each.name) for each in asked if each.kind == RELEASE]


def _records(scene):
    """The statuses of each release's revisions, oldest first."""
    found = defaultdict(list)
    for site, cluster in scene.sites.items():
        secrets = cluster.list("Secret", NAMESPACE, labels="owner=helm")
        for labels in sorted((s["metadata"]["labels"] for s in secrets), key=_version):
            found[site, labels["name"]].append(labels["status"])
    return found


def _version(labels):
    return int(labels["version"])


def converged(scene):
    workload, wanted_parents = scene.workload, {*scene.workload.expected.asked, BLUEPRINT}
    for kind in (RELEASE, COMPOSITE, INSTANCE):
        for (_, name), obj in _named(scene, kind, [HUB]).items():
            if name not in wanted_parents:
                yield f"{name} is not deleted yet: {condition(obj).get('message')}"
            elif not has_condition(obj):
                yield f"{name} is not Ready: {obj.get('status', {}).get('conditions')}"
            wanted_parents.discard(name)
    yield from (f"{name} is gone" for name in wanted_parents)
    maps, secrets, deployments = (_named(scene, k) for k in ("ConfigMap", "Secret", "Deployment"))
    for name, asked in workload.expected.asked.items():
        wanted = {"change": str(asked.change)}
        if asked.kind == INSTANCE:
            wanted["revision"] = workload.expected.revision
        if asked.kind == RELEASE:
            wanted["chart"] = workload.version
            spec = deployments.get((asked.site, name), {}).get("spec")
            if f'"app:{workload.version}"' not in json.dumps(spec):
                yield f"the Deployment {name} lacks the last image"
        for part in asked.parts:
            if (data := maps.get((asked.site, f"{name}-{part}"), {}).get("data")) != wanted:
                yield f"{name}-{part} holds {data}, not {wanted}"
        token = secrets.get((asked.site, name), {}).get("data", {}).get("token", "")
        if base64.b64decode(token).decode() != asked.token:
            yield f"the Secret {name} lacks the last token"


def no_record_is_pending(scene):
    for (_, name), statuses in _records(scene).items():
        if not set(statuses) <= {"deployed", "superseded", "failed"}:
            yield f"{name} has the revisions {statuses}"


def one_revision_is_deployed(scene):
    records = _records(scene)
    for release in _releases(scene):
        if records[release].count("deployed") != 1 or records[release][-1] != "deployed":
            yield f"{release[1]} has the revisions {records[release]}"


def helm_reads_every_record(scene):
    for (site, name), statuses in _records(scene).items():
        arguments = "history", name, "-n", NAMESPACE, "-o", "json"
        listed = scene.sites[site].run("helm", *arguments, check=False)
        if listed.returncode:
            yield f"helm cannot read {name}: {listed.stderr}"
        elif (read := [entry["status"] for entry in json.loads(listed.stdout)]) != statuses:
            yield f"helm reads {name} as {read}, not {statuses}"


def nothing_leaked(scene):
    expected, releases = scene.workload.expected, _releases(scene)
    wanted = {(site, name) for site, _, name in expected.foreign}
    wanted |= {(site, "kube-root-ca.crt") for site in scene.sites}
    wanted |= {(HUB, f"{NAMESPACE}-{name}") for _, name in releases}
    for name, asked in expected.asked.items():
        wanted |= {(asked.site, name), *((asked.site, f"{name}-{part}") for part in asked.parts)}
    for kind in ("ConfigMap", "Secret", "Deployment", "Job", "HelmChart"):
        found = _named(scene, kind, [HUB] if kind == "HelmChart" else None)
        for site, name in found.keys() - wanted:
            if not name.startswith("sh.helm.") and not name.endswith("-kept"):
                yield f"{kind} {name} is left over on the {site} cluster"
    for release, statuses in _records(scene).items():
        if len(statuses) > (_MAX_HISTORY if release in releases else 0):
            yield f"{release[1]} has records left over: {statuses}"


def no_hook_ran_twice(scene):
    scene.traces.read_audits()
    for site, hooks in scene.traces.hooks.items():
        if not hooks:
            yield f"the audit log of the {site} cluster shows no hook at all"
    yield from (f"{name} ran again" for name in sorted(scene.traces.repeated_hooks))


def no_password_changed(scene):
    yield from (f"{name} has had another password" for name in sorted(scene.workload.rekeyed))


def nothing_kept_was_deleted(scene):
    yield from (f"{name} was deleted" for name in sorted(scene.workload.lost_kept))


def nothing_foreign_was_deleted(scene):
    yield from (f"{name} was deleted" for name in sorted(scene.workload.lost_foreign))


def nothing_held_was_changed(scene):
    yield from sorted(scene.workload.holds.breaches)


def no_condition_was_lost(scene):
    for asked in scene.workload.expected.asked.values():
        scene.workload.read_condition(asked)
    yield from (f"{name} lost the third party's condition" for name in scene.workload.robbed)


def no_secret_shows(scene):
    """In all that was ever sent or scraped: a status is overwritten, and metrics die."""
    for operator in scene.replicas.running:
        scene.replicas.scrape(operator)
    for log in scene.replicas.logs:
        scene.traces.read_log(log)
    for place in PLACES:
        if place not in scene.traces.heard:
            yield f"there was never {place} to look at"
        if place in scene.traces.betrayed:
            yield f"a Secret's value is in {place}"


# Those that become true in time, the dearest last, and those that must never have been false.
EVENTUALLY = (
    converged,
    no_record_is_pending,
    one_revision_is_deployed,
    nothing_leaked,
    helm_reads_every_record,
)
ALWAYS = (
    no_hook_ran_twice,
    no_password_changed,
    nothing_kept_was_deleted,
    nothing_foreign_was_deleted,
    nothing_held_was_changed,
    no_condition_was_lost,
    no_secret_shows,
)
