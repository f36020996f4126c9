import asyncio

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from trimtab import metrics
from trimtab.app import notifications
from trimtab.runtime.events import Event

INVOLVED = {"apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease", "name": "app"}


def event(message="failed"):
    details = {"helm.toolkit.fluxcd.io/revision": "1.0.0"}
    return Event(INVOLVED, True, "UpgradeFailed", message, details, "2026-01-02T03:04:05Z")


def dropped():
    return metrics.REGISTRY.get_sample_value("trimtab_notifications_dropped_total")


async def deliver(statuses, *events):
    """The bodies that a receiver gets, which answers with these statuses and then the last."""
    bodies = []

    async def receive(request):
        bodies.append(await request.json())
        return web.Response(status=statuses[min(len(bodies), len(statuses)) - 1])

    async with RawTestServer(receive) as server:
        notifier = notifications.Notifier(str(server.make_url("/")))
        for each in events:
            notifier.post(each)
        task = asyncio.create_task(notifier.run())
        await notifier.flush()
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
    return bodies


async def test_an_event_has_notification_controllers_format():
    [body] = await deliver([202], event())
    assert body.pop("reportingInstance")
    assert body == {
        "involvedObject": INVOLVED,
        "severity": "error",
        "timestamp": "2026-01-02T03:04:05Z",
        "message": "failed",
        "reason": "UpgradeFailed",
        "metadata": {"helm.toolkit.fluxcd.io/revision": "1.0.0"},
        "reportingController": "helm-controller",
    }


@pytest.mark.parametrize(
    ("statuses", "tries", "lost"), [([503, 202], 2, 0), ([500], 5, 1), ([400], 1, 1), ([429], 1, 0)]
)
async def test_retries_are_bounded(monkeypatch, statuses, tries, lost):
    monkeypatch.setattr(notifications, "_PAUSES", [0] * len(notifications._PAUSES))
    before = dropped()
    assert len(await deliver(statuses, event())) == tries
    assert dropped() - before == lost


async def test_a_full_backlog_keeps_the_newest(monkeypatch):
    monkeypatch.setattr(notifications, "_BACKLOG", 2)
    bodies = await deliver([202], *map(event, "abcd"))
    assert sorted(body["message"] for body in bodies) == ["c", "d"]
