"""The stored formats: Helm's record, and our note on it."""

import base64
import gzip
import json
import random

import pytest

from trimtab.errors import Failure
from trimtab.releases.record import SIZE_LIMIT, Note, decode, encode

RECORD = {
    "name": "app",
    "version": 3,
    "info": {"status": "deployed", "last_deployed": "2024-01-01T10:00:00.123456789+05:30"},
    "config": {"text": "é 😀 \u2028", "none": None},
    "unheard_of": [1.5],
}
# Clusters hold notes like this one. Never edit it: add another.
NOTE = (
    '{"owner":"apps/shop","action":"rollback","stage":"wait","since":1767225600.5,'
    '"inputs":"9f86","force":"token","values":"sha256:aa","post_renderers":"sha256:bb",'
    '"common_metadata":"sha256:cc","oci_digest":"sha256:dd","rollback_to":2,'
    '"secret_paths":[["db","password"]],"crds":["widgets.example.com"],'
    '"created":["apps/Deployment/apps/shop"],"launched":true,"interrupted":true,"error":"why"}'
)


def stored(content):
    return base64.b64encode(base64.b64encode(content)).decode()


def noise(size):
    return base64.b64encode(random.Random(0).randbytes(size)).decode()


def test_a_record_is_stored_as_helm_stores_it_and_loses_nothing():
    payload = encode(dict(RECORD))

    assert json.loads(gzip.decompress(base64.b64decode(base64.b64decode(payload)))) == RECORD
    assert decode(payload) == RECORD


def test_a_record_that_is_not_gzipped_is_read():
    assert decode(stored(json.dumps(RECORD).encode())) == RECORD


@pytest.mark.parametrize(
    "payload",
    [
        "",
        "abc",
        stored(b"[]"),
        stored(b'{"name": "app", "version": "1", "info": {}}'),
        stored(gzip.compress(json.dumps(RECORD).encode(), mtime=0)[:40]),
        stored(b"\x1f\x8b hunter2"),
    ],
)
def test_anything_else_is_refused_without_being_quoted(payload):
    with pytest.raises(ValueError, match=r"^it (is not base64-encoded, gzipped JSON|lacks a name)"):
        decode(payload)


def test_the_charts_files_are_shed_only_when_they_do_not_fit():
    chart = {"files": [{"name": "bulk", "data": noise(700_000)}], "templates": [{"name": "a"}]}

    assert decode(encode({**RECORD, "chart": chart}))["chart"] == chart
    shed = decode(encode({**RECORD, "chart": chart}, spare=200_000))["chart"]
    assert shed == {"files": None, "templates": [{"name": "a"}]}


def test_a_record_that_cannot_fit_is_refused_with_the_sizes():
    with pytest.raises(Failure, match=rf"would take \d+ bytes .* a Secret holds {SIZE_LIMIT}"):
        encode({**RECORD, "manifest": noise(900_000)})


def test_a_stored_note_is_read_and_written_back_the_same():
    assert Note.parse(NOTE).model_dump_json(exclude_defaults=True) == NOTE


def test_what_a_stored_note_leaves_out_keeps_its_meaning():
    note = Note.parse('{"owner":"apps/shop","from_a_later_version":1}')

    assert (note.action, note.stage, note.post_rendering) == ("adopt", "done", None)
    assert not (note.launched or note.interrupted or note.created or note.crds or note.error)


@pytest.mark.parametrize("text", [None, "", "{", "{}", '{"owner":"a/b","stage":"unheard-of"}'])
def test_a_note_that_cannot_be_read_is_somebody_elses(text):
    assert Note.parse(text) is None
