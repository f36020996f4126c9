"""The buttons, and a page that is open while things change. Each test has its own namespace."""

import contextlib
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.browser.rig import Visitor, served
from tests.support.manifests import helm_release, manifest, secret
from tests.support.network.relays import Cable
from tests.support.observing import eventually

API = "trimtab.dev/v1alpha1"
MARKUP = "<img src=x onerror=alert(1)></p><script>alert(2)</script>{{ 6*7 }}"


@pytest.fixture
def lab(tour):
    cluster = tour.cluster
    ns = cluster.namespace("lab")

    def release(values, **spec):
        made = helm_release(chart="service", repository="sandbox", **spec)
        made["spec"]["chart"]["spec"]["sourceRef"]["namespace"] = "default"
        made["spec"]["values"] = {"replicas": 0, **values}
        return made

    yield SimpleNamespace(
        ns=ns,
        path=f"/helmrelease/{ns}/app",
        release=release,
        apply=lambda **settings: cluster.apply(release({"settings": settings}), ns),
        wait=lambda type_="Ready", **said: cluster.wait_condition(
            "HelmRelease", ns, "app", type_, **said
        ),
        get=lambda: cluster.get("HelmRelease", ns, "app"),
        settings=lambda: cluster.get("ConfigMap", ns, "app")["data"],
    )
    for kind in ("Gate", "Composite", "HelmRelease"):
        cluster.request("DELETE", cluster.path(kind, ns))
        cluster.wait_all(kind, ns, lambda left: not left)


def confirm(page, label, shown):
    page.get_by_role("button", name=label, exact=True).first.press("Enter")
    expect(page.locator("dialog")).to_contain_text(shown)
    page.locator("dialog").get_by_role("button").press("Enter")
    expect(page.locator("dialog")).to_be_hidden()


def test_approve_releases_only_what_was_shown_and_a_rollback_stays(tour, page, lab, look):
    lab.apply(MODE="one")
    lab.wait()
    tour.cluster.apply(manifest(API, "Gate", "ask", spec={"approval": "Always"}), lab.ns)
    lab.apply(MODE="two")
    page.goto(tour.root + lab.path)
    page.get_by_role("button", name="Approve").click()
    dialog = page.locator("dialog")
    expect(dialog).to_contain_text('data.MODE: "one" -> "two"')
    expect(dialog.get_by_role("link", name="Cancel")).to_be_focused()
    look("approve")

    lab.apply(MODE="three")
    lab.wait("Held")
    dialog.get_by_role("button", name="Approve").click()
    expect(dialog).to_contain_text("has changed since that was shown, so nothing was done")
    assert "annotations" not in lab.get()["metadata"]
    page.keyboard.press("Escape")
    confirm(page, "Approve", '"one" -> "three"')
    expect(page.locator("#verdict h2")).to_have_text("app is ready.")
    assert lab.settings()["MODE"] == "three"

    tour.cluster.delete("Gate", lab.ns, "ask")
    confirm(page, "Roll back", '"three" -> "one"')
    lab.wait(reason="Pinned")
    assert lab.settings()["MODE"] == "one"
    confirm(page, "Unpin", '"one" -> "three"')
    tour.cluster.wait("ConfigMap", lab.ns, "app", lambda found: found["data"]["MODE"] == "three")


def test_the_other_buttons_do_nothing_until_confirmed_and_then_once(tour, lab):
    visitor = tour.visitor

    def has_handled(field):
        tour.cluster.wait("HelmRelease", lab.ns, "app", lambda obj: obj["status"][field])

    lab.apply(MODE="one")
    lab.wait()
    assert visitor.confirm(visitor.offer(f"{lab.path}/ask/reconcile")).status == 200
    has_handled("lastHandledReconcileAt")

    offer = visitor.offer(f"{lab.path}/ask/suspend")
    assert not lab.get()["spec"].get("suspend")
    assert [visitor.confirm(offer).status for _ in range(2)] == [200, 409]
    assert lab.get()["spec"]["suspend"]
    assert visitor.get(f"{lab.path}/ask/reconcile").status == 409

    broken = {"spec": {"values": {"replicas": "many"}}}
    offer = visitor.offer(f"{lab.path}/ask/resume")
    tour.cluster.patch("HelmRelease", lab.ns, "app", broken)
    assert visitor.confirm(offer).status == 409
    assert visitor.confirm(visitor.offer(f"{lab.path}/ask/resume")).status == 200
    lab.wait(status="False")
    eventually(lambda: "/ask/retry" in visitor.text(lab.path))
    assert visitor.confirm(visitor.offer(f"{lab.path}/ask/retry")).status == 200
    has_handled("lastHandledResetAt")


def test_a_change_keeps_scroll_focus_and_folds_and_its_text_stays_text(tour, page, lab):
    lab.apply(MODE="one")
    page.goto(tour.root + lab.path)
    page.locator("#defaults summary").click()
    page.locator("#conditions summary").focus()
    page.evaluate("window.mark = document.getElementById('values'); scrollTo(0, 150)")

    lab.apply(MODE=MARKUP)
    expect(page.locator("#values")).to_contain_text(MARKUP)
    expect(page.locator(".facts")).to_contain_text("Revision2")
    expect(page.locator("#defaults")).to_have_attribute("open", "")
    expect(page.locator("#conditions summary")).to_be_focused()
    assert page.evaluate("[window.mark.isConnected, scrollY > 100]") == [True, True]

    page.get_by_role("link", name="History").click()
    expect(page.locator("#diff-values")).to_contain_text(MARKUP)
    expect(page.locator("main img, main script")).to_have_count(0)
    tour.cluster.delete("HelmRelease", lab.ns, "app")
    expect(page.locator("main")).to_contain_text("does not exist")


def test_what_a_composite_copies_from_a_secret_is_hidden(tour, lab):
    tour.cluster.apply(secret("key", {"value": "sesame"}), lab.ns)
    copied = lab.release({"settings": {"KEY": "${key.data.value}"}})
    children = [
        {"id": "key", "ref": {"apiVersion": "v1", "kind": "Secret", "name": "key"}},
        {"id": "app", "template": copied},
    ]
    tour.cluster.apply(manifest(API, "Composite", "pair", spec={"children": children}), lab.ns)
    value = lab.wait()["spec"]["values"]["settings"]["KEY"]
    eventually(lambda: "settings.KEY" in tour.visitor.text(lab.path))
    assert value not in tour.visitor.text(lab.path)


def test_a_tenant_sees_its_namespace_through_an_outage(tour, page, lab, look):
    groups = ["helm.toolkit.fluxcd.io", "source.toolkit.fluxcd.io"]
    rules = [{"apiGroups": groups, "resources": ["*"], "verbs": ["get", "list", "watch"]}]
    with contextlib.ExitStack() as stack:
        cable = stack.enter_context(contextlib.closing(Cable(tour.port)))
        ui = stack.enter_context(served(tour.kubeconfig_of(lab.ns, rules, cable.port), "-A"))
        page.goto(ui.url)
        for path, said in {"waiting": "Nothing is held", "rollouts": "No rollouts"}.items():
            page.goto(f"{ui.root}/{path}")
            expect(page.get_by_role("heading", name=said)).to_be_visible()
            look(f"{path}-empty")
        page.goto(ui.root)
        expect(page.locator("main")).to_contain_text("no right to list them: Composite")
        expect(page.get_by_role("heading", name="Nothing here yet")).to_be_visible()
        look("overview-empty")

        lab.apply(MODE="one")
        expect(page.locator("#list .badge")).to_have_text(["Ready"])
        cable.cut()
        expect(page.locator("#trouble")).to_contain_text("The cluster does not answer")
        expect(page.locator("#list .badge")).to_have_text(["Ready"])
        expect(page.get_by_text("Stale", exact=True)).to_be_visible()
        look("away")
        tour.cluster.patch("HelmRelease", lab.ns, "app", {"spec": {"suspend": True}})
        cable.mend()
        expect(page.locator("#list .badge")).to_have_text(["Suspended"])
        expect(page.locator("#trouble")).to_be_empty()

        page.get_by_role("link", name="app").click()
        resume = page.get_by_role("button", name="Resume")
        expect(resume).to_be_disabled()
        expect(page.locator(".obstacle")).to_contain_text("you have no right to patch")
        expect(page.locator("#values")).to_contain_text("settings.MODE")
        expect(page.locator("#graph")).to_contain_text("Could not read")
        look("tenant")
        ui.process.terminate()
        expect(page.locator("#gone")).to_be_visible()
    tour.cluster.patch("HelmRelease", lab.ns, "app", {"spec": {"suspend": False}})


def test_read_only_changes_nothing(tour):
    cluster = tour.cluster
    with served(cluster.kubeconfig, "--read-only", "-n", "shop") as ui:
        visitor, path = Visitor(ui.url), "/helmrelease/shop/catalog"
        eventually(lambda: "was started with --read-only" in visitor.text(path))
        assert visitor.get(f"{path}/ask/suspend").status == 403
        assert visitor.confirm("any").status == 403
        eventually(lambda: "catalog" in visitor.text("/"))
        assert "monitoring" not in visitor.text("/")
        taken = cluster.trimtab("ui", "--no-browser", "--port", ui.root.rpartition(":")[2])
        assert (taken.returncode, "is in use" in taken.stderr) == (2, True)
