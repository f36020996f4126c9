"""`trimtab plan` as tests run it, and what really happened, for comparing the two."""

import json

import yaml

from tests.support.manifests import manifest


def plan(cluster, ns, *objects, flags=(), status=None):
    """The plans for these objects, as data."""
    arguments = ["-f", "-"] if objects else []
    result = cluster.invoke(
        "plan", "-n", ns, "-o", "json", *arguments, *flags, input=yaml.safe_dump_all(objects)
    )
    assert result.stdout and status in (None, result.exit_code), result.output
    return json.loads(result.stdout)["plans"]


def shown(cluster, ns, *objects, flags=()):
    """The plan as a user reads it."""
    arguments = ["-f", "-"] if objects else []
    return cluster.invoke(
        "plan", "-n", ns, *arguments, *flags, input=yaml.safe_dump_all(objects)
    ).output


def changes(one_plan):
    return {f"{each['kind']}/{each['name']}": each["action"] for each in one_plan["changes"]}


def fields(one_plan, kind):
    change = next(each for each in one_plan["changes"] if each["kind"] == kind)
    return {field["path"]: (field["old"], field["new"]) for field in change["fields"]}


def persisted(cluster, user):
    """The requests by which a user has changed anything."""
    return [
        (event["verb"], event["requestURI"])
        for event in cluster.plane.audit_events()
        if event["user"]["username"] == user
        if event["verb"] not in ("get", "list", "watch") and "dryRun=All" not in event["requestURI"]
    ]


def widget_crd(group):
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    names = {"kind": "Widget", "plural": "widgets", "singular": "widget"}
    spec = {"group": group, "scope": "Namespaced", "names": names, "versions": [version]}
    api = "apiextensions.k8s.io/v1"
    return manifest(api, "CustomResourceDefinition", f"widgets.{group}", spec=spec)
