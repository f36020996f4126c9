"""`trimtab.composite` as another operator uses it."""

import asyncio
import sys
from pathlib import Path

import pytest
from kubernetes_asyncio import config

from tests.support.composites import STATE, names, recorded_kinds
from tests.support.manifests import config_map, manifest, secret
from trimtab.composite import Reconciler, State, is_permanent_error
from trimtab.sandbox.process import Process
from trimtab.sandbox.programs import environment

EXAMPLE = Path(__file__).parents[3] / "examples" / "operator"


@pytest.fixture
async def api(plane):
    async with await config.new_client_from_config(str(plane.kubeconfig)) as api:
        yield api


@pytest.fixture
def parent(plane, ns):
    """Any kind will do. The tests keep this first copy, as a handler with a stale body would."""
    return plane.create(manifest("v1", "ServiceAccount", "parent"), ns)


async def test_a_later_version_prunes_a_kind_that_it_no_longer_makes(plane, ns, api, parent):
    live = await Reconciler(api, parent, "mine").reconcile([config_map("a"), secret("b")])
    assert [obj["metadata"]["namespace"] for obj in live] == [ns, ns]
    await Reconciler(api, parent, "mine").reconcile([config_map("a")])
    assert not names(plane, ns, "Secret")
    assert recorded_kinds(plane.get("ServiceAccount", ns, "parent")) == ["ConfigMap"]
    await Reconciler(api, parent, "mine").reconcile([])
    assert not names(plane, ns)


async def test_assertions_add_up_and_only_the_owner_prunes(plane, ns, api, parent):
    reconciler = Reconciler(api, parent, "mine")
    await reconciler.assert_children([config_map("a")])
    await reconciler.assert_children([config_map("b")])
    await reconciler.prune()
    await Reconciler(api, parent, "someone-else").reconcile([])
    assert names(plane, ns) == {"a", "b"}
    await Reconciler(api, parent, "mine").reconcile([])
    assert not names(plane, ns)


async def test_a_failed_or_missing_assertion_cannot_be_followed_by_a_prune(plane, ns, api, parent):
    await Reconciler(api, parent, "mine").reconcile([config_map("old")])
    reconciler = Reconciler(api, parent, "mine")
    with pytest.raises(RuntimeError, match="needs assert_children"):
        await reconciler.prune()
    with pytest.raises(Exception, match="Not_A_Name") as invalid:
        await reconciler.assert_children([config_map("Not_A_Name"), config_map("new")])
    assert is_permanent_error(invalid.value)
    await reconciler.assert_children([config_map("new")])
    with pytest.raises(RuntimeError, match="needs assert_children"):
        await reconciler.prune()
    assert names(plane, ns) == {"old", "new"}


async def test_errors_say_whether_to_try_again(plane, ns, api, parent):
    other = plane.create(manifest("v1", "ServiceAccount", "other"), ns)
    await Reconciler(api, other, "mine").reconcile([config_map("taken")])
    cases = [
        ([config_map("taken")], "belongs to ServiceAccount", False),
        ([manifest("nowhere.example/v1", "Thing", "a")], "does not serve", False),
        ([config_map("a"), config_map("a")], "listed twice", True),
        ([{"kind": "ConfigMap"}], "child 0 needs", True),
    ]
    for children, message, permanent in cases:
        with pytest.raises(Exception, match=message) as caught:
            await Reconciler(api, parent, "mine").reconcile(children)
        assert is_permanent_error(caught.value) is permanent


async def test_a_kind_or_version_that_is_not_served_does_not_block_pruning(plane, ns, api, parent):
    await Reconciler(api, parent, "mine").reconcile([config_map("a")])
    state = State.read(plane.get("ServiceAccount", ns, "parent"))
    gone = [{"apiVersion": "gone.example/v1", "kind": "Thing"}]
    assert state.ensure_kinds([*gone, {"apiVersion": "batch/v1beta1", "kind": "CronJob"}])
    assert not state.ensure_kinds(gone)
    plane.patch("ServiceAccount", ns, "parent", {"metadata": {"annotations": state.annotations()}})
    await Reconciler(api, parent, "mine").reconcile([])
    assert not names(plane, ns)
    assert State.read(plane.get("ServiceAccount", ns, "parent")).deployed_kinds == []


async def test_passes_that_race_lose_no_kind(plane, ns, api, parent):
    children = [config_map("a"), secret("b"), manifest("v1", "ServiceAccount", "c")]
    await asyncio.gather(*(Reconciler(api, parent, "mine").assert_children([c]) for c in children))
    assert len(recorded_kinds(plane.get("ServiceAccount", ns, "parent"))) == 3


def test_the_example_operator_runs(plane, ns, tmp_path):
    plane.wait_served(plane.apply_all(None, (EXAMPLE / "crd.yaml").read_text()))
    command = [
        sys.executable,
        "-m",
        "kopf",
        "run",
        "--standalone",
        "-n",
        ns,
        str(EXAMPLE / "teams.py"),
    ]
    operator = Process(command, tmp_path / "log", environment(plane.kubeconfig))

    def team(*members):
        plane.apply(manifest("example.com/v1", "Team", "red", spec={"members": members}), ns)

    try:
        team("ann", "bob")
        assert STATE in plane.wait_ready("Team", ns, "red")["metadata"]["annotations"]
        team("Not_A_Name")
        plane.wait_failed("Team", ns, "red", message="red-Not_A_Name")
        team("bob")
        plane.wait_ready("Team", ns, "red")
        assert names(plane, ns, "ServiceAccount") == {"default", "red-bob"}
        plane.delete("Team", ns, "red")
        plane.wait_deleted("Team", ns, "red")
        assert names(plane, ns, "ServiceAccount") == {"default"}
    finally:
        operator.kill()
