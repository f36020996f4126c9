"""What must hold afterwards, judged from the API server, its audit log and real helm alone.

Each check yields its violations.
"""

import base64
import json
from collections import Counter

from tests.soak.workload import MARK, NAMESPACE, THEIRS
from tests.support.cluster import condition, has_condition
from trimtab.sandbox.plane import OPERATOR


def _named(cluster, kind):
    return {obj["metadata"]["name"]: obj for obj in cluster.list(kind, NAMESPACE)}


def _parents(cluster):
    return _named(cluster, "HelmRelease") | _named(cluster, "Composite")


def _done_by_operator(cluster):
    for event in cluster.plane.audit_events():
        real = "dryRun" not in event["requestURI"] and event["user"]["username"] == OPERATOR
        if real and event.get("responseStatus", {}).get("code", 500) < 300 and "objectRef" in event:
            yield event["verb"], event["responseStatus"]["code"], event["objectRef"].get("name", "")


def converged(cluster, workload, operators):
    parents, maps, secrets = (
        _parents(cluster),
        _named(cluster, "ConfigMap"),
        _named(cluster, "Secret"),
    )
    for name in parents.keys() - workload.asked.keys():
        yield f"{name} is not deleted yet: {condition(parents[name]).get('message')}"
    for name, asked in workload.asked.items():
        if not has_condition(parents[name]):
            yield f"{name} is not Ready: {parents[name]['status'].get('conditions')}"
        wanted = {"change": str(asked.change)}
        if asked.kind == "HelmRelease":
            wanted["chart"] = workload.version
        for part in asked.parts:
            if (data := maps.get(f"{name}-{part}", {}).get("data")) != wanted:
                yield f"{name}-{part} holds {data}, not {wanted}"
        token = base64.b64decode(secrets.get(name, {}).get("data", {}).get("token", ""))
        if token.decode() != asked.token:
            yield f"the Secret {name} lacks the last token"


def records_are_whole(cluster, workload, operators):
    stored = {
        s["metadata"]["labels"]["name"]
        for s in cluster.list("Secret", NAMESPACE, labels="owner=helm")
    }
    releases = {name for name, asked in workload.asked.items() if asked.kind == "HelmRelease"}
    for name in stored ^ releases:
        yield f"{name} has records but no HelmRelease, or the reverse"
    for name in stored:
        listed = cluster.run("helm", "history", name, "-n", NAMESPACE, "-o", "json", check=False)
        if listed.returncode:
            yield f"helm cannot read {name}: {listed.stderr}"
            continue
        history = json.loads(listed.stdout)
        statuses = [entry["status"] for entry in history]
        if statuses[-1] != "deployed" or not set(statuses[:-1]) <= {"superseded", "failed"}:
            yield f"{name} has the revisions {statuses}"
        if len(history) != len(cluster.list("Secret", NAMESPACE, labels=f"owner=helm,name={name}")):
            yield f"helm cannot read every record of {name}"


def nothing_ran_twice(cluster, workload, operators):
    made = (name for _, code, name in _done_by_operator(cluster) if code == 201)
    runs = Counter(name for name in made if name.startswith(("hook-pre-", "hook-post-")))
    if not runs:
        yield "the audit log shows no hook at all"
    yield from (f"{name} ran {count} times" for name, count in runs.items() if count > 1)
    for name, passwords in workload.passwords.items():
        if len(passwords) > 1:
            yield f"{name} has had {len(passwords)} passwords"


def nothing_leaked(cluster, workload, operators):
    wanted = {*workload.asked, *workload.foreign, "kube-root-ca.crt"}
    wanted |= {f"{name}-{part}" for name, asked in workload.asked.items() for part in asked.parts}
    wanted |= {f"{NAMESPACE}-{name}" for name in workload.asked}
    for kind in ("ConfigMap", "Secret", "Deployment", "Job", "HelmChart"):
        for name in _named(cluster, kind).keys() - wanted:
            if not name.startswith(("input-", "sh.helm.")) and not name.endswith("-kept"):
                yield f"{kind} {name} is left over"


def nothing_was_wrongly_deleted(cluster, workload, operators):
    for verb, _, name in _done_by_operator(cluster):
        protected = name.startswith(("foreign-", "input-")) or name.endswith("-kept")
        if verb == "deletecollection" or (verb == "delete" and protected):
            yield f"the operator deleted {name or 'a collection'}"
    yield from (
        f"{name} is gone" for name in workload.foreign - _named(cluster, "ConfigMap").keys()
    )


def foreign_conditions_stand(cluster, workload, operators):
    for name, parent in _parents(cluster).items():
        if condition(parent, THEIRS["type"]) != THEIRS:
            yield f"{name} lost the third party's condition"


def no_secret_shows(cluster, workload, operators):
    places = {
        "an Event": json.dumps(cluster.list("Event")),
        "a status": json.dumps([parent.get("status") for parent in _parents(cluster).values()]),
        "a log": "".join(operator.log.read_text(errors="replace") for operator in operators),
        "a metric": "".join(operator.metrics() for operator in operators if operator.is_ready()),
    }
    encoded = base64.b64encode(MARK[:18].encode()).decode()
    yield from (
        f"a Secret's value is in {at}"
        for at, text in places.items()
        if MARK in text or encoded in text
    )


# Those that become true in time, and those that must never have been false.
EVENTUALLY = (converged, nothing_leaked, records_are_whole)
ALWAYS = (nothing_ran_twice, nothing_was_wrongly_deleted, foreign_conditions_stand, no_secret_shows)
