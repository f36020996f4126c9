"""What becomes of a chart's CRDs."""

import pytest

from tests.support.charts import chart_files
from tests.support.comparison import (
    FAILING,
    KEEP,
    OBJECTS,
    ONE,
    annotated,
    compared,
    crd,
    object_view,
)
from tests.support.manifests import manifest

CRD = "CustomResourceDefinition"


def live(app, plural="widgets"):
    found = app.cluster.find(CRD, None, f"{plural}.{app.group}")
    return found and "deletionTimestamp" not in found["metadata"] and found


def note(app, plural="widgets"):
    found = live(app, plural)
    return (
        found["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["description"] if found else None
    )


@pytest.mark.parametrize(
    ("install", "flux", "trimtab"),
    [
        ({}, ("chart's", "chart's"), ("theirs", "chart's")),
        ({"crds": "Create"}, ("chart's", "chart's"), ("theirs", "chart's")),
        ({"serverSideApply": False}, ("theirs", "chart's"), ("theirs", "chart's")),
        ({"crds": "CreateReplace"}, ("chart's", "chart's"), ("chart's", "chart's")),
        ({"crds": "Skip"}, ("theirs", None), ("theirs", None)),
        ({"skipCRDs": True}, ("chart's", "chart's"), ("theirs", None)),
    ],
    ids=str,
)
@compared
def test_an_install_with_one_crd_that_exists_and_one_that_does_not(app, install, flux, trimtab):
    app.cluster.install_crds([crd(app.group, "theirs")])
    kinds = ("Widget", "Gadget")
    app.publish(OBJECTS | {f"crds/{k}.yaml": crd(app.group, "chart's", kind=k) for k in kinds})
    app.release(ONE, install=install)
    app.expect("CRDs", (note(app), note(app, "gadgets")), flux=flux, trimtab=trimtab)
    app.compare("installed")


@pytest.mark.parametrize(
    ("upgrade", "flux", "trimtab"),
    [
        ({}, ("second", "second"), ("first", "second")),
        ({"crds": "Create"}, ("second", "second"), ("first", "second")),
        ({"serverSideApply": "disabled"}, ("first", "second"), ("first", "second")),
        ({"crds": "CreateReplace"}, ("second", "second"), ("second", "second")),
        ({"crds": "Skip"}, ("first", None), ("first", None)),
    ],
    ids=str,
)
@compared
def test_an_upgrade_that_changes_one_crd_and_adds_another(app, upgrade, flux, trimtab):
    second = {f"crds/{k}.yaml": crd(app.group, "second", kind=k) for k in ("Widget", "Gadget")}
    app.publish(OBJECTS | second, version="2.0.0")
    app.publish(OBJECTS | {"crds/Widget.yaml": crd(app.group)})
    app.release(ONE, version="1.0.0")
    app.release(ONE, version="2.0.0", upgrade=upgrade)
    app.expect("CRDs", (note(app), note(app, "gadgets")), flux=flux, trimtab=trimtab)
    app.compare("upgraded")


@compared
def test_crds_come_from_enabled_subcharts_bear_origin_labels_and_outlast_the_release(app):
    files = OBJECTS | {"crds/a.yaml": crd(app.group), "values.yaml": {"gizmo": {"enabled": False}}}
    for name in ("gadget", "gizmo"):
        part = chart_files({"crds/a.yaml": crd(app.group, kind=name.title())}, name=name)
        files |= {f"charts/{name}/{path}": content for path, content in part.items()}
    needs = [
        {"name": name, "version": "1.0.0", "condition": f"{name}.enabled"}
        for name in ("gadget", "gizmo")
    ]
    app.publish(files, dependencies=needs)
    app.release(manifest(f"{app.group}/v1", "Widget", "w"), commonMetadata={"labels": {"a": "b"}})
    app.compare("installed")
    app.same("CRD", object_view(live(app)) | {"managers": None})
    app.delete()
    notes = [note(app, plural) for plural in ("widgets", "gadgets", "gizmos")]
    app.expect("CRDs", notes, ["first", "first", None])


@compared
def test_another_kind_in_the_crds_folder_is_left_out(app):
    app.publish(OBJECTS | {"crds/a.yaml": crd(app.group), "crds/b.yaml": ONE})
    app.release()
    app.expect("ConfigMaps", app.names(), [])


@compared
def test_only_flux_deletes_a_crd_that_moves_from_templates_to_crds(app):
    app.publish(OBJECTS | {"crds/a.yaml": crd(app.group)}, version="2.0.0")
    app.release(ONE, crd(app.group), version="1.0.0")
    app.release(ONE, version="2.0.0")
    app.expect("CRD", note(app), flux=None, trimtab="first")


@compared
def test_only_flux_deletes_a_crd_that_a_rollback_drops(app):
    app.release(ONE)
    upgrade = {"remediation": {"remediateLastFailure": True}}
    app.release(ONE, crd(app.group), FAILING, upgrade=upgrade)
    app.expect("Remediated", app.reason("Remediated"), "RollbackSucceeded")
    app.expect("CRD", note(app), flux=None, trimtab="first")


@compared
def test_a_crd_among_the_templates_takes_the_objects_of_others_with_it(app):
    app.release(crd(app.group))
    app.cluster.apply(manifest(f"{app.group}/v1", "Widget", "theirs"), app.ns)
    app.delete()
    app.expect("CRD", note(app), None)


@compared
def test_only_flux_deletes_a_crd_that_has_a_kept_object(app):
    app.release(crd(app.group))
    app.release(crd(app.group), annotated(manifest(f"{app.group}/v1", "Widget", "w"), KEEP))
    app.delete()
    app.expect("CRD", note(app), flux=None, trimtab="first")


@compared
def test_a_new_api_version_of_an_object_does_not_prune_it(app):
    app.cluster.install_crds([crd(app.group, versions=("v1", "v2"))])
    uids = set()
    for version in ("v1", "v2"):
        app.release(manifest(f"{app.group}/{version}", "Widget", "w"))
        uids.add(app.find("w", f"Widget.{app.group}")["metadata"]["uid"])
    app.expect("objects made", len(uids), 1)
    app.compare("upgraded")
