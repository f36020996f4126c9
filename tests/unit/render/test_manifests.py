import pytest

from trimtab.errors import Failure
from trimtab.render.manifests import install_rank, parse_manifest, uninstall_rank

HEAD = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n"


def test_lists_are_flattened_and_empty_documents_dropped():
    objects = parse_manifest(
        "---\n# Source: empty.yaml\n# nothing\n--- # a comment\r\n"
        "{apiVersion: v1, kind: List, items: [{kind: PodList, items: [{metadata: {name: a}}]}]}\n"
        "---\n{apiVersion: v1, kind: List, items: null}\n"
        "---\n{apiVersion: example.com/v1, kind: AllowList, metadata: {name: b}}\n"
    )

    assert [(o["kind"], o["metadata"]["name"]) for o in objects] == [
        ("Pod", "a"),
        ("AllowList", "b"),
    ]


def test_a_stored_manifest_is_read_in_helms_dialect():
    (obj,) = parse_manifest(HEAD + "immutable: yes\ndata:\n  text: |\n    ---\n    last")

    assert (obj["immutable"], obj["data"]) == (True, {"text": "---\nlast\n"})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("hunter2", "a document is not a Kubernetes object"),
        ("kind: Secret", "an object has no apiVersion"),
        ("{apiVersion: v1, kind: Secret}", "a Secret has no metadata.name"),
        (
            HEAD.replace("name: a", "name: 1"),
            "the name or namespace of a ConfigMap is not a string",
        ),
        (HEAD + "  labels: [hunter2]", "metadata.labels of a ConfigMap is not a mapping"),
        (HEAD + "data: *hunter2", "line 5: an alias"),
    ],
)
def test_a_bad_document_is_refused_by_its_templates_name(text, cause):
    with pytest.raises(Failure, match=f"app/templates/a.yaml: {cause}") as raised:
        parse_manifest(f"---\n# Source: app/templates/a.yaml\n{text}")

    assert "hunter2" not in raised.value.message


def test_deleting_is_not_simply_installing_in_reverse():
    kinds = ["Namespace", "Secret", "Service", "Deployment", "CronJob", "IngressClass", "A", "B"]
    mixed = sorted(kinds, reverse=True)

    assert sorted(mixed, key=install_rank) == kinds
    assert sorted(mixed, key=uninstall_rank) == [
        *["IngressClass", "Service", "CronJob", "Deployment", "Secret", "Namespace", "A", "B"]
    ]
