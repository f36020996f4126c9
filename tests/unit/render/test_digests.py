"""Each expected digest is what helm-controller 1.6's own function gives for the same input."""

import hashlib

from trimtab.api.helmrelease import PostRenderer
from trimtab.api.meta import Metadata
from trimtab.render import digests


def test_the_config_digest_is_fluxs():
    digest = digests.config_digest({"b": [1e6, "on"], "a": {"text": "é\n"}})

    assert digest == "sha256:e11b13c9a85e80c4ef47ae77123453c563ba262eba459ea53311aa5e566abcae"
    nothing = f"sha256:{hashlib.sha256().hexdigest()}"
    assert digests.config_digest({}) == digests.config_digest(None) == nothing


def test_the_post_renderers_digest_is_fluxs():
    kustomize = {
        "images": [{"newTag": "1", "name": "app"}],
        "patches": [{"target": {"name": "n", "kind": "k"}, "patch": "a & b"}],
    }
    renderers = [PostRenderer(), PostRenderer.model_validate({"kustomize": kustomize})]

    digest = digests.post_renderers_digest(renderers)

    assert digest == "sha256:0eee1c1128fc7e072a8d07edcf4c64c3193dba6aeea33ae73359534ed6f65ed1"
    assert digests.post_renderers_digest(None) == ""


def test_the_common_metadata_digest_is_fluxs():
    metadata = Metadata(labels={"b": "1", "a": ""}, annotations={"z": ">"})

    digest = digests.common_metadata_digest(metadata)

    assert digest == "sha256:58b1ed2000e23910a47b0a3a7cdac5890f47752858ed91e9cd1d6efc14778359"
    assert digests.common_metadata_digest(None) == ""


def test_empty_post_rendering_is_the_same_as_none():
    empty = digests.post_renderers_digest([]), digests.common_metadata_digest(Metadata())
    labelled = "", digests.common_metadata_digest(Metadata(labels={"a": "b"}))

    assert digests.same_post_rendering(empty, ("", ""))
    assert not digests.same_post_rendering(empty, labelled)


def test_the_snapshot_digest_is_fluxs_and_ignores_tests():
    run = {"phase": "Succeeded", "started_at": "2030-01-01T00:00:10.000Z"}
    hook = {"weight": 1, "name": "h", "events": ["pre-install"], "last_run": run}
    info = {"status": "deployed", "last_deployed": "2030-01-01T00:00:00.120000Z", "deleted": ""}
    record = {
        "name": "app",
        "namespace": "team",
        "version": 2,
        "config": {"b": 1.0, "a": "<é"},
        "manifest": "---\n",
        "info": info | {"description": "Done"},
        "chart": {
            "metadata": {"version": "1.0.0", "name": "app", "dependencies": [{"name": "sub"}]}
        },
        "hooks": [{"name": "t", "events": ["test"]}, hook],
    }

    digest = digests.snapshot_digest(record)

    assert digest == "sha256:2f6cec59e0059bdf01ae9453cd1213be3049e3034dd22a408660848c6278edf1"
    assert digests.snapshot_digest(record | {"hooks": [hook]}) == digest
    assert digests.snapshot_digest(record, "sha256:other") != digest
