"""Freezes and pins, under which the specs go on changing. None of those changes may show."""

from datetime import UTC, datetime, timedelta

from tests.soak.specs import HUB, NAMESPACE
from tests.support.composites import API
from tests.support.manifests import manifest

_FROZEN = {"frozen": "yes"}
_PIN = "trimtab.dev/pin"


class Holds:
    def __init__(self, sites):
        self._sites, self._hub = sites, sites[HUB]
        # By name: what holds the object, and the last change that was asked for before that.
        self.held = {}
        self.breaches = set()

    def put_gates(self):
        """Before the operator starts, which then knows the freeze whatever its watches do."""
        self._put_gate("frozen", selector={"matchLabels": _FROZEN}, closed=True)
        self.pause()

    def pause(self):
        """Close a Gate on everything. Nothing but the clock opens it."""
        until = datetime.now(UTC) + timedelta(seconds=3)
        self._put_gate("all", closed=True, until=f"{until:%FT%TZ}", approval="Destructive")

    def freeze(self, asked):
        self._mark(asked, labels=_FROZEN)
        self.held[asked.name] = "a Gate", asked.change

    def pin(self, asked):
        """A release that has no deployed revision is frozen instead."""
        selector = f"owner=helm,name={asked.name},status=deployed"
        if records := self._sites[asked.site].list("Secret", NAMESPACE, labels=selector):
            self._mark(asked, annotations={_PIN: records[0]["metadata"]["labels"]["version"]})
            self.held[asked.name] = "a pin", asked.change
        else:
            self.freeze(asked)

    def release(self, asked):
        if self.held.pop(asked.name)[0] == "a pin":
            self._mark(asked, annotations={_PIN: "none"})
        else:
            self._mark(asked, labels=dict.fromkeys(_FROZEN))

    def observe(self, config_maps):
        for obj in config_maps:
            name = obj["metadata"]["name"].rpartition("-")[0]
            if name in self.held and int(obj["data"]["change"]) > self.held[name][1]:
                self.breaches.add(f"{name} was changed in spite of {self.held[name][0]}")

    def _put_gate(self, name, **spec):
        self._hub.apply(manifest(API, "Gate", name, spec=spec), NAMESPACE)

    def _mark(self, asked, **metadata):
        self._hub.patch(asked.kind, NAMESPACE, asked.name, {"metadata": metadata})
