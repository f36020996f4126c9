"""A Kopf operator of your own: each member of a Team gets a ServiceAccount.

kubectl apply -f crd.yaml && kopf run --all-namespaces --standalone teams.py
"""

import kopf
from kubernetes_asyncio import client, config

from trimtab.composite import Reconciler, is_permanent_error
from trimtab.conditions import patch_status

OWNER = "team-operator"
ACCOUNT = {"apiVersion": "v1", "kind": "ServiceAccount"}


@kopf.on.startup()
async def connect(memo, **_):
    await config.load_config()
    memo.api = client.ApiClient()


async def report(api, team, status, message):
    ready = {"type": "Ready", "status": status, "reason": "Reconciled", "message": message}
    ready["observedGeneration"] = team["metadata"]["generation"]
    await patch_status(api, team, {"conditions": [ready]})


@kopf.on.resume("example.com", "teams")
@kopf.on.create("example.com", "teams")
@kopf.on.update("example.com", "teams")
async def reconcile(body, name, spec, memo, **_):
    names = [f"{name}-{member}" for member in spec.get("members", [])]
    wanted = [{**ACCOUNT, "metadata": {"name": name}} for name in names]
    try:
        await Reconciler(memo.api, body, OWNER).reconcile(wanted)
    except Exception as error:
        await report(memo.api, body, "False", str(error))
        if not is_permanent_error(error):
            raise  # Kopf tries again.
    else:
        await report(memo.api, body, "True", f"{len(wanted)} accounts")


@kopf.on.delete("example.com", "teams")
async def delete(body, memo, **_):
    await Reconciler(memo.api, body, OWNER).reconcile([])
