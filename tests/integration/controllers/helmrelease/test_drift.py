import base64
import threading
from collections import Counter

from tests.support.charts import CONFIG_MAP, DEPLOYMENT, write_chart
from tests.support.cluster import condition, has_condition
from tests.support.composites import WRITES, requests
from tests.support.manifests import config_map, crd, job, manifest, secret
from tests.support.webhooks import admission_webhook

ENABLED = {"mode": "enabled"}
FILES = {"templates/config.yaml": CONFIG_MAP, "templates/web.yaml": DEPLOYMENT}
# More than are sent side by side for other work, and enough for their manifests to be kept.
NAMES = [f"map-{index}" for index in range(16)]


def many(word):
    return {f"templates/{name}.yaml": config_map(name, {"word": word}) for name in NAMES}


def says(word):
    return lambda obj: obj["data"]["word"] == word


def install(app, files=FILES, detection=ENABLED, **spec):
    app.install(files, driftDetection=detection, **spec)
    app.condition("Drifted", "False", reason="NoDriftDetected")


def edit_and_await_correction(app):
    """Drift that is always corrected. Once it is, every earlier edit has been looked at."""
    app.cluster.patch("ConfigMap", app.ns, "app", {"data": {"version": "edited"}})
    app.cluster.wait("ConfigMap", app.ns, "app", lambda obj: obj["data"]["version"] != "edited")


def test_a_deleted_object_comes_back_long_before_the_interval(app, cluster, ns):
    install(app)
    uid = cluster.get("Deployment", ns, "app")["metadata"]["uid"]

    cluster.delete("Deployment", ns, "app")

    cluster.wait("Deployment", ns, "app", lambda obj: obj["metadata"]["uid"] != uid)
    assert (
        f"Deployment/{ns}/app was deleted"
        in cluster.wait_event(ns, "app", "DriftDetected")["message"]
    )
    cluster.wait_event(ns, "app", "DriftCorrected")
    assert app.revisions() == ["deployed"]


def test_warn_names_the_field_but_not_its_value_and_changes_nothing(app, cluster, ns):
    install(
        app, {"templates/secret.yaml": secret("login", {"password": "hunter2"})}, {"mode": "warn"}
    )
    original = cluster.get("Secret", ns, "login")["data"]

    cluster.patch("Secret", ns, "login", {"stringData": {"password": "swordfish"}})
    release = app.condition("Drifted", reason="DriftDetected")

    message = condition(release, "Drifted")["message"]
    assert "has drifted from the desired state" in message
    assert message.endswith(f"Secret/{ns}/login changed at /data/password")
    assert has_condition(release, "Ready")
    assert base64.b64decode(cluster.get("Secret", ns, "login")["data"]["password"]) == b"swordfish"

    cluster.patch("Secret", ns, "login", {"data": original})
    app.condition("Drifted", "False")


def test_ignored_fields_stay_while_others_of_the_same_object_are_corrected(app, cluster, ns):
    rules = [
        {"paths": ["/spec/replicas"], "target": {"kind": "Deploy.*", "labelSelector": "!skip"}},
        {"paths": ["/data/version"], "target": {"name": "ap"}},
    ]
    install(app, detection={**ENABLED, "ignore": rules})

    cluster.kubectl("-n", ns, "scale", "deployment/app", "--replicas=3")
    cluster.kubectl("-n", ns, "set", "image", "deployment/app", "main=other:1")

    def restored(deployment):
        return deployment["spec"]["template"]["spec"]["containers"][0]["image"] == "app:1.0.0"

    assert cluster.wait("Deployment", ns, "app", restored)["spec"]["replicas"] == 3
    edit_and_await_correction(app)


def test_what_opted_out_was_added_by_others_or_expired_is_no_drift(app, cluster, ns):
    opt_out = {"helm.toolkit.fluxcd.io/driftDetection": "disabled"}
    in_chart, once = config_map("in-chart", {"a": "1"}), job("once")
    in_chart["metadata"]["labels"] = opt_out
    once["spec"]["ttlSecondsAfterFinished"] = 0
    objects = {"a": in_chart, "b": config_map("by-hand", {"a": "1"}), "c": once, "d": CONFIG_MAP}
    install(app, {f"templates/{name}.yaml": obj for name, obj in objects.items()})
    cluster.wait_deleted("Job", ns, "once")

    cluster.patch("ConfigMap", ns, "in-chart", {"data": {"a": "2"}})
    cluster.patch(
        "ConfigMap", ns, "by-hand", {"metadata": {"annotations": opt_out}, "data": {"a": "2"}}
    )
    cluster.patch("ConfigMap", ns, "app", {"data": {"theirs": "1"}})
    edit_and_await_correction(app)

    assert cluster.wait_event(ns, "app", "DriftCorrected")["message"].endswith(
        f":\nConfigMap/{ns}/app"
    )
    assert cluster.get("ConfigMap", ns, "in-chart")["data"] == {"a": "2"}
    assert cluster.get("ConfigMap", ns, "by-hand")["data"] == {"a": "2"}
    assert cluster.get("ConfigMap", ns, "app")["data"]["theirs"] == "1"


def test_a_fight_is_met_with_pauses_and_reported_meanwhile(app, cluster, ns):
    install(app)
    calm = app.get()

    # The first three are corrected at once, and each later pause is twice the last.
    for _ in range(6):
        edit_and_await_correction(app)

    app.condition("Drifted", "False")
    cluster.wait_passed(calm, lambda obj: has_condition(obj, "Drifted", message="/data/version"))


def test_an_upgrade_is_no_drift_and_its_result_is_what_is_kept(app, cluster, ns):
    install(app, install={"serverSideApply": False})

    app.publish({"templates/config.yaml": CONFIG_MAP}, version="2.0.0")
    app.ready(message="app@2.0.0")
    assert [e for e in cluster.events(ns, "app") if e["reason"] == "DriftDetected"] == []
    edit_and_await_correction(app)

    assert cluster.get("ConfigMap", ns, "app")["data"]["version"] == "2.0.0"
    assert cluster.find("Deployment", ns, "app") is None

    app.delete()
    assert cluster.find("ConfigMap", ns, "app") is None


def test_an_object_that_another_release_took_is_reported_and_left(app, cluster, ns):
    install(app)

    taken = {
        "metadata": {"annotations": {"meta.helm.sh/release-name": "other"}},
        "data": {"version": "9"},
    }
    cluster.patch("ConfigMap", ns, "app", taken)

    app.condition("Drifted", message=f"now belongs to the release {ns}/other")
    assert cluster.get("ConfigMap", ns, "app")["data"]["version"] == "9"


def test_the_two_writers_keep_each_others_and_a_third_partys_conditions(app, cluster, ns):
    install(app)
    theirs = {
        "type": "Audited",
        "status": "True",
        "reason": "Checked",
        "message": "",
        "lastTransitionTime": "2020-01-01T00:00:00Z",
    }
    conditions = [*app.get()["status"]["conditions"], theirs]
    cluster.patch(
        "HelmRelease", ns, "app", {"status": {"conditions": conditions}}, subresource="status"
    )

    app.apply(driftDetection=ENABLED, values={"a": 1})
    app.ready()
    release = app.condition("Drifted", "False")
    assert condition(release, "Audited") == theirs

    app.apply(values={"a": 1})
    release = app.wait(lambda obj: has_condition(obj) and not condition(obj, "Drifted"))
    assert condition(release, "Audited") == theirs


def test_a_change_in_a_large_release_is_met_without_its_record_or_its_other_objects(
    app, cluster, ns
):
    install(app, many("ours"))

    def drift(name):
        cluster.patch("ConfigMap", ns, name, {"data": {"word": "theirs"}})
        cluster.wait("ConfigMap", ns, name, says("ours"))

    # A new watch has every object looked at once more, which is over after two rounds.
    drift("map-0")
    drift("map-1")
    verbs = {*WRITES, "get", "list"}
    before = Counter(requests(cluster, ns, verbs))
    drift("map-2")
    drift("map-3")

    sent = Counter(requests(cluster, ns, verbs)) - before
    # A read, a dry run and the correction, whose echo costs nothing.
    assert {key: count for key, count in sent.items() if key[1] == "configmaps"} == {
        (verb, "configmaps", name): count
        for name in ("map-2", "map-3")
        for verb, count in (("get", 1), ("patch", 2))
    }
    assert sum(count for key, count in sent.items() if key[1] != "configmaps") <= 4


def test_what_helm_does_by_hand_is_not_undone_from_remembered_manifests(app, cluster, ns, tmp_path):
    install(app, many("ours"))
    folder = write_chart(tmp_path, many("by hand"))

    # Its record stays pending until the hook has ended, which is long after the objects changed.
    hook = job("slow", after="1")
    hook["metadata"]["annotations"] = {"helm.sh/hook": "post-upgrade"}
    write_chart(folder, {"templates/hook.yaml": hook})
    cluster.helm("upgrade", "app", folder, "-n", ns, "--force-conflicts")
    cluster.wait_event(ns, "app", "ChangedByHand")
    cluster.patch("ConfigMap", ns, "map-0", {"data": {"word": "theirs"}})
    cluster.wait("ConfigMap", ns, "map-0", says("by hand"))

    cluster.wait_event(ns, "app", "DriftCorrected")
    said = [e["message"] for e in cluster.events(ns, "app") if e["reason"].startswith("Drift")]
    assert all(f"release {ns}/app.v2 " in message for message in said)


def test_corrections_are_sent_side_by_side(app, cluster, ns, tmp_path):
    install(app, many("ours"), {"mode": "warn"})
    together, asked = threading.Barrier(len(NAMES)), Counter()

    def judge(obj):
        """Neither the dry runs nor the corrections pass until all of them have been sent."""
        asked[name := obj["metadata"]["name"]] += 1
        if asked[name] <= 2:
            together.wait(25)

    for name in NAMES:
        cluster.patch("ConfigMap", ns, name, {"data": {"word": "theirs"}})
    app.wait(lambda obj: condition(obj, "Drifted")["message"].count("\n") == len(NAMES))
    with admission_webhook(cluster, ns, tmp_path, judge):
        app.apply(driftDetection=ENABLED)
        message = cluster.wait_event(ns, "app", "DriftCorrected")["message"]

    assert len(message.splitlines()[1:]) == len(NAMES) and not together.broken


def test_a_deleted_crd_comes_back_and_then_its_objects(app, cluster, ns):
    definition = crd(f"{ns}.example", "Widget", {})
    kind, name = f"Widget.{ns}.example", definition["metadata"]["name"]
    files = {"templates/crd.yaml": definition, **many("ours")}
    install(app, files)
    widget = manifest(f"{ns}.example/v1", "Widget", "one")
    app.publish(files | {"templates/widget.yaml": widget}, version="2.0.0")
    app.ready(message="app@2.0.0")
    uid = cluster.get(kind, ns, "one")["metadata"]["uid"]

    cluster.delete("CustomResourceDefinition", None, name)

    cluster.wait_all(
        "Event",
        ns,
        lambda events: any(
            event["reason"] == "DriftCorrected" and f"Widget/{ns}/one" in event["message"]
            for event in events
        ),
    )
    assert cluster.get(kind, ns, "one")["metadata"]["uid"] != uid


def test_a_bad_ignore_rule_is_refused_by_name(app):
    app.publish()
    app.apply(driftDetection={**ENABLED, "ignore": [{"paths": ["spec.replicas"]}]})

    app.condition("Stalled", message="ignore[0]: 'spec.replicas' is not a JSON pointer")
