import json
import subprocess
import sys

PRELUDE = """
import logging, sys
from trimtab.api.kinds import HELM_RELEASE
from trimtab.app.logs import configure
from trimtab.kube.objects import Ref
configure(*sys.argv[1:3])
log = logging.getLogger("trimtab.test")
about = {"object": Ref.to(HELM_RELEASE, "shop", "cart"), "revision": "1.2.3"}
text = sys.argv[3]
"""


def logged(code, text, level="info", encoding="json"):
    command = [sys.executable, "-c", PRELUDE + code, level, encoding, text]
    return subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()


def test_a_line_names_its_object_and_revision():
    [line] = logged('log.debug("no"); log.info("%s", text, extra=about)', 'a "b"\n100%')
    fields = json.loads(line)
    assert fields.pop("ts").endswith("Z")
    assert fields == {
        "level": "info",
        "msg": 'a "b"\n100%',
        "kind": "HelmRelease",
        "namespace": "shop",
        "name": "cart",
        "revision": "1.2.3",
    }


def test_a_message_cannot_forge_a_line_on_the_console():
    [line] = logged('log.info("%s", text, extra=about)', "é\n\x1b[2J", encoding="console")
    assert line.endswith(r"HelmRelease/shop/cart é\n\x1b[2J revision=1.2.3")


def test_a_traceback_does_not_quote_the_data_that_caused_it():
    [line] = logged('try: int(text)\nexcept Exception: log.exception("failed")', "hunter2")
    assert json.loads(line)["stacktrace"].endswith("ValueError")
    assert "hunter2" not in line
