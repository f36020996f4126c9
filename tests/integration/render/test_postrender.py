import json

import pytest
import yaml

from tests.support.charts import chart
from tests.support.manifests import config_map, job, manifest, secret, workload
from trimtab.api.helmrelease import PostRenderer
from trimtab.api.meta import Metadata
from trimtab.errors import Failure
from trimtab.render.manifests import documents, parse_manifest
from trimtab.render.postrender import PostRendering, post_render
from trimtab.render.values import compose

ORIGIN = {"helm.toolkit.fluxcd.io/name": "app", "helm.toolkit.fluxcd.io/namespace": "team"}


def hook(obj, events="pre-install", **more):
    annotations = {f"helm.sh/{key.replace('_', '-')}": value for key, value in more.items()}
    obj["metadata"]["annotations"] = {"helm.sh/hook": events, **annotations}
    return obj


def adding(path, value, **target):
    patch = json.dumps([{"op": "add", "path": path, "value": value}])
    return {"patches": [{"patch": patch, "target": target}]}


@pytest.fixture
def finish(render):
    """Renders templates, and returns Helm's record and what post-rendering makes of it."""

    async def finish(templates, *kustomizations, **how):
        record = await render(chart({f"templates/{k}.yaml": v for k, v in templates.items()}))
        renderers = [PostRenderer.model_validate({"kustomize": k}) for k in kustomizations]
        how = PostRendering("app", "team", renderers, **how)
        return record, await post_render(record, how, compose({}))

    return finish


async def test_without_post_renderers_only_labels_differ_from_helm(finish):
    record, rendered = await finish(
        {
            "a": yaml.safe_dump_all(
                [workload("Deployment", "z"), config_map("z"), config_map("a")]
            ),
            "b": manifest("example.com/v1", "Alien", "b"),
            "c": config_map("b"),
            "empty": "# nothing here\n",
            "h1": hook(job("one"), " Pre-Install,test-success", hook_weight="-5"),
            "h2": hook(secret("two"), hook_delete_policy="hook-succeeded, hook-failed"),
            "h3": hook(job("three"), hook_weight="heavy", hook_output_log_policy="hook-failed"),
            "h4": hook(job("gone"), "crd-install"),
        }
    )

    def labelled(text):
        return [o | {"metadata": o["metadata"] | {"labels": ORIGIN}} for o in parse_manifest(text)]

    assert rendered.objects == parse_manifest(rendered.manifest) == labelled(record["manifest"])
    sources = [source.removeprefix("app/templates/") for source, _ in documents(rendered.manifest)]
    assert sources == ["a.yaml", "a.yaml", "c.yaml", "a.yaml", "b.yaml"]
    assert [h | {"manifest": parse_manifest(h["manifest"])} for h in rendered.hooks] == [
        h | {"manifest": labelled(h["manifest"])} for h in record["hooks"]
    ]


async def test_a_fresh_manifest_is_read_as_flux_reads_it_and_stored_unambiguously(finish):
    text = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {on: no, t: 12:30, e: =}}"

    _, rendered = await finish({"a": text})

    assert parse_manifest(rendered.manifest)[0]["data"] == {"on": "no", "t": "12:30", "e": "="}


async def test_post_renderers_run_in_order_and_before_common_metadata_and_origin_labels(finish):
    merge = config_map("b", {"order": "first", "flag": "on"})
    merge["metadata"]["labels"] = {"tier": "patched", "mine": "kept"}

    _, rendered = await finish(
        {"a": workload("Deployment", "a"), "b": config_map("b", {"text": "😀\n", "at": "12:30"})},
        {"patches": [{"patch": yaml.safe_dump(merge)}], "images": [{"name": "app", "newTag": "2"}]},
        adding("/data/order", "second", kind="ConfigMap"),
        common_metadata=Metadata(
            labels={"tier": "common", "helm.toolkit.fluxcd.io/name": "other"},
            annotations={"note": "common"},
        ),
    )

    config, deployment = rendered.objects
    assert config["data"] == {"text": "😀\n", "at": "12:30", "order": "second", "flag": "on"}
    assert config["metadata"]["labels"] == {"tier": "common", "mine": "kept", **ORIGIN}
    assert config["metadata"]["annotations"] == {"note": "common"}
    assert deployment["spec"]["template"]["spec"]["containers"][0]["image"] == "app:2"
    assert deployment["spec"]["template"]["metadata"]["labels"] == {"app": "a"}
    assert rendered.manifest.startswith("---\n# Source: app/templates/b.yaml\n")


@pytest.mark.parametrize(
    ("strategy", "patched"), [("combined", True), ("separate", True), ("nohooks", False)]
)
async def test_the_strategy_says_whether_hooks_are_post_rendered(finish, strategy, patched):
    _, rendered = await finish(
        {"a": config_map("a"), "h": hook(config_map("h"))},
        adding("/data", {"patched": "yes"}, kind="ConfigMap"),
        strategy=strategy,
    )

    (hooked,) = parse_manifest(rendered.hooks[0]["manifest"])
    assert rendered.objects[0]["data"] == {"patched": "yes"}
    assert (bool(hooked["data"]), "labels" in hooked["metadata"]) == (patched, patched)


async def test_a_hook_may_share_an_objects_name_only_in_a_pass_of_its_own(finish):
    arguments = {"a": config_map("a"), "h": hook(config_map("a"))}, adding("/data", {}, name="a")

    with pytest.raises(Failure, match=r"postRenderers\[0\] failed: .*already registered id"):
        await finish(*arguments)
    _, rendered = await finish(*arguments, strategy="separate")

    assert (len(rendered.objects), len(rendered.hooks)) == (1, 1)


async def test_patches_can_make_unmake_and_delete_hooks(finish):
    unmake = [{"op": "remove", "path": "/metadata/annotations/helm.sh~1hook"}]
    delete = manifest("v1", "ConfigMap", "deleted", **{"$patch": "delete"})

    _, rendered = await finish(
        {"a": job("made"), "b": hook(config_map("unmade")), "c": hook(config_map("deleted"))},
        adding("/metadata/annotations/helm.sh~1hook", "post-upgrade", kind="Job"),
        {"patches": [{"patch": json.dumps(unmake), "target": {"name": "unmade"}}]},
        {"patches": [{"patch": yaml.safe_dump(delete)}]},
    )

    assert [obj["metadata"] for obj in rendered.objects] == [{"name": "unmade", "labels": ORIGIN}]
    assert [(h["name"], h["events"], h["path"]) for h in rendered.hooks] == [
        ("made", ["post-upgrade"], "app/templates/a.yaml")
    ]


async def test_a_hook_with_a_generated_name_passes_through_kustomize(finish):
    generated = hook(job("") | {"metadata": {"generateName": "migrate-"}})

    _, rendered = await finish({"h": generated}, {"images": [{"name": "app", "newTag": "2"}]})

    (obj,) = parse_manifest(rendered.hooks[0]["manifest"])
    assert "name" not in obj["metadata"]
    assert obj["spec"]["template"]["spec"]["containers"][0]["image"] == "app:2"


@pytest.mark.parametrize(
    ("kustomization", "cause"),
    [
        (adding("/no/such/path", 1, kind="Secret"), "/no/such/path"),
        ({"patches": [{"patch": yaml.safe_dump(config_map("absent"))}]}, "absent"),
        ({"patches": [{"patch": "not: [yaml"}]}, "unable to parse"),
        (adding("/metadata", {}, kind="Secret"), "metadata.name"),
    ],
)
async def test_a_patch_that_fails_is_named_and_shows_no_secret(finish, kustomization, cause):
    with pytest.raises(Failure, match=r"postRenderers\[0\] failed") as raised:
        await finish({"a": secret("a", {"password": "hunter2"})}, kustomization)

    assert cause in raised.value.message
    assert "hunter2" not in raised.value.message


async def test_kustomize_keeps_unquoted_annotations_as_they_were_written(finish):
    metadata = "{name: a, annotations: {version: 1.10, day: 2024-01-01, scrape: true}}"

    _, rendered = await finish(
        {"a": f"apiVersion: v1\nkind: ConfigMap\nmetadata: {metadata}"},
        {"images": [{"name": "app", "newTag": "2"}]},
    )

    written = {"version": "1.10", "day": "2024-01-01", "scrape": "true"}
    assert rendered.objects[0]["metadata"]["annotations"] == written
