import pytest

from trimtab.engine.ownership import (
    PARENT,
    Cause,
    Claim,
    Owner,
    OwnerKind,
    Spared,
    named_parent,
    owners_of,
)

SHOP, BLOG = Owner(OwnerKind.RELEASE, "web/shop"), Owner(OwnerKind.RELEASE, "web/blog")
STACK = Owner(OwnerKind.PARENT, "abc")
APPS = Owner(OwnerKind.KUSTOMIZATION, "flux-system/apps")

HELM = {"meta.helm.sh/release-name": "shop", "meta.helm.sh/release-namespace": "web"}
CHILD = {"trimtab.dev/composite-parent": "abc"}
SYNCED = {
    "kustomize.toolkit.fluxcd.io/name": "apps",
    "kustomize.toolkit.fluxcd.io/namespace": "flux-system",
}
KEEP = {"helm.sh/resource-policy": " Keep "}


def live(annotations=None, labels=None, name="data"):
    metadata = {"namespace": "web", "name": name, "annotations": annotations, "labels": labels}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata}


@pytest.mark.parametrize(
    ("obj", "claim", "spared"),
    [
        (live(HELM), Claim(SHOP), None),
        (live(labels=CHILD), Claim(STACK), None),
        (live(), Claim(None), None),
        (live(), Claim(SHOP), Spared(Cause.UNMARKED)),
        (live(HELM), Claim(BLOG), Spared(Cause.TAKEN, SHOP)),
        (live(HELM), Claim(None), Spared(Cause.TAKEN, SHOP)),
        (live(HELM, CHILD), Claim(SHOP), Spared(Cause.TAKEN, STACK)),
        (live(HELM, CHILD), Claim(STACK), Spared(Cause.TAKEN, SHOP)),
        (live(HELM, SYNCED), Claim(SHOP), Spared(Cause.TAKEN, APPS)),
        (live(HELM, SYNCED), Claim(SHOP).allowing([APPS]), None),
        (
            live(HELM | {"trimtab.dev/taken-from": "web/blog"}),
            Claim(SHOP),
            Spared(Cause.TAKEN, BLOG),
        ),
        (live(HELM | {"trimtab.dev/taken-from": "web/shop,,rubbish"}), Claim(SHOP), None),
        (live(HELM | KEEP), Claim(SHOP), Spared(Cause.KEPT)),
        (live(KEEP, CHILD), Claim(STACK), Spared(Cause.KEPT)),
        (live(KEEP), Claim(None, despite_keep=True), None),
    ],
)
def test_only_an_owner_without_a_rival_may_delete(obj, claim, spared):
    assert claim.obstacle(obj) == spared


def test_a_record_is_known_by_its_name_as_well_as_its_labels():
    labels = {"owner": "helm", "name": "shop"}

    assert owners_of(live(labels=labels)) == []
    assert owners_of(live(labels=labels, name="sh.helm.release.v1.shop.v3")) == [
        Owner(OwnerKind.HISTORY, "web/shop")
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Composite/apps/shop", ("Composite", "apps", "shop")),
        ("Extension/dns", ("Extension", "", "dns")),
        ("", None),
        ("shop", None),
        ("Composite/apps/shop/more", None),
    ],
)
def test_the_parent_is_read_from_its_annotation(text, expected):
    assert named_parent({"metadata": {"annotations": {PARENT: text}}}) == expected
