"""An admission webhook on loopback, for one namespace."""

import base64
import contextlib
import json
import threading

from tests.support.manifests import manifest
from tests.support.observing import eventually
from tests.support.sources.websites import Certificate, Website
from trimtab.sandbox.client import RefusedRequest

_KIND = "ValidatingWebhookConfiguration"


@contextlib.contextmanager
def admission_webhook(cluster, ns, folder, judge, **fields):
    """`judge` is given each ConfigMap to be written, and returns None or a refusal's status.

    `fields` replace those of the webhook, which must still be asked about the ConfigMap `probe`.
    """

    def answer(request):
        site.requests.clear()
        review = json.loads(request.body)
        asked = review.pop("request")
        is_probe = asked.get("name") == "probe"
        refusal = {"message": "it is in force"} if is_probe else judge(asked["object"])
        review["response"] = {"uid": asked["uid"], "allowed": not refusal, "status": refusal}
        return 200, {"Content-Type": "application/json"}, json.dumps(review).encode()

    def is_in_force():
        path = f"{cluster.path('ConfigMap', ns)}?dryRun=All"
        try:
            cluster.request("POST", path, manifest("v1", "ConfigMap", "probe"))
        except RefusedRequest as error:
            return "it is in force" in error.message
        return False

    certificate = Certificate(folder, "webhook")
    with Website(answer, certificate.server_context()) as site:
        authority = base64.b64encode(certificate.pem.encode()).decode()
        rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"]}
        webhook = {
            "name": "judge.test.example",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "timeoutSeconds": 30,
            "clientConfig": {"url": site.url, "caBundle": authority},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": ns}},
            "rules": [rule | {"operations": ["CREATE", "UPDATE"]}],
            **fields,
        }
        cluster.apply(manifest("admissionregistration.k8s.io/v1", _KIND, ns, webhooks=[webhook]))
        try:
            eventually(is_in_force)
            yield
        finally:
            cluster.delete(_KIND, None, ns)


@contextlib.contextmanager
def silent_webhook(cluster, ns, folder):
    """Answers nothing until the block ends. Yields the ConfigMaps that it has been asked about."""
    asked, ended = [], threading.Event()

    def judge(config_map):
        asked.append(config_map)
        ended.wait()

    with admission_webhook(cluster, ns, folder, judge):
        try:
            yield asked
        finally:
            ended.set()
