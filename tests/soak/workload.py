"""Releases, Composites and instances that keep changing. It remembers what it last asked for."""

import contextlib
import copy
import itertools
import threading
from collections import Counter
from dataclasses import dataclass, field

from tests.soak import specs
from tests.soak.holds import Holds
from tests.soak.specs import COMPOSITE, HUB, INSTANCE, NAMESPACE, RELEASE, REMOTE, Asked
from tests.soak.traces import MARK
from tests.support.charts import chart
from tests.support.cluster import condition
from tests.support.composites import cluster_object
from tests.support.manifests import config_map, helm_repository, manifest, secret
from trimtab.sandbox.client import RefusedRequest

_THEIRS = {
    "type": "Audited",
    "status": "True",
    "reason": "ByThirdParty",
    "lastTransitionTime": "2020-01-01T00:00:00Z",
}
_PARTS = "abcd"
# How many there are of each kind, site, and whether drift is corrected.
_POPULATION = {
    (RELEASE, HUB, True): 5,
    (RELEASE, HUB, False): 3,
    (RELEASE, REMOTE, True): 2,
    (COMPOSITE, HUB, True): 3,
    (COMPOSITE, REMOTE, True): 2,
    (INSTANCE, HUB, True): 3,
}


@dataclass
class Expected:
    """What the clusters must come to hold. A restore of etcd takes it back too."""

    asked: dict = field(default_factory=dict)
    revision: str = ""
    # The UIDs, by site, kind and name, of what must never be deleted.
    kept: dict = field(default_factory=dict)
    foreign: dict = field(default_factory=dict)
    # The first password that each release's Secret was seen to hold.
    passwords: dict = field(default_factory=dict)


class Workload:
    """Whoever calls it, or needs the hub's API server to be up, holds `lock`."""

    def __init__(self, sites, charts, random):
        self._sites, self._hub, self._charts, self._random = sites, sites[HUB], charts, random
        self._numbers = itertools.count(1)
        self.lock = threading.RLock()
        self.expected = Expected()
        self.holds = Holds(sites)
        # Whether the operator knows Gates and pins.
        self.may_hold = False
        # The names of those that lost the third party's condition or their password, and of the
        # kept and the foreign objects that were deleted.
        self.robbed, self.rekeyed, self.lost_kept, self.lost_foreign = set(), set(), set(), set()
        self.changes = Counter()
        # The remote cluster does not go back with the hub. So around a restore of etcd, no parent
        # of its objects comes, goes or is held.
        self._spares_remote = False
        self._retiring = set()
        self._changes = {
            "edits": (self._edit, 36),
            "new Secrets": (self._rotate, 12),
            "replacements": (self._replace, 11),
            "meddlings": (self._meddle, 15),
            "holds": (self._hold_or_release, 14),
            "edits under a hold": (self._edit_held, 6),
            "pauses": (self._pause, 2),
            "blueprint revisions": (self._revise, 4),
        }
        for cluster in sites.values():
            cluster.create(manifest("v1", "Namespace", NAMESPACE))

    def populate(self, remote_kubeconfig):
        """The operator must run, since it is what serves the instances' kind."""
        self._put_foreign(HUB, secret(REMOTE, {"value": remote_kubeconfig}))
        self._hub.apply(cluster_object(REMOTE), NAMESPACE)
        self.publish()
        self._revise()
        self._hub.wait_ready(COMPOSITE, NAMESPACE, specs.BLUEPRINT)
        first, *others = Counter(_POPULATION).elements()
        # However short the run, one failure quotes a Secret.
        self._add(*first, trouble="template")
        (name,) = self.expected.asked
        self._hub.wait_failed(RELEASE, NAMESPACE, name, message="objects.yaml")
        for traits in others:
            self._add(*traits)

    def publish(self):
        self.version = f"1.0.{next(self._numbers)}"
        self._charts.add(chart(specs.CHART, version=self.version))
        self._hub.apply(helm_repository(self._charts.url, interval="5s"), NAMESPACE)

    def change(self):
        """Each kind of change returns False if it cannot be made now, and another is drawn."""
        weights = [weight for _, weight in self._changes.values()]
        while True:
            (name,) = self._random.choices(list(self._changes), weights)
            asked = self._random.choice(list(self.expected.asked.values()))
            if self._changes[name][0](asked) is not False:
                break
        self.changes[name] += 1
        config_maps = self.observe()
        if self.changes.total() % 3 == 0:
            self._add_lookalike(asked.site, config_maps[asked.site])

    def mend(self):
        """Take back the holds, and the specs that were meant to fail. Nothing else is touched."""
        self.observe()
        for asked in self.expected.asked.values():
            if asked.name in self.holds.held:
                self.holds.release(asked)
            if asked.trouble:
                asked.trouble = ""
                self._respecify(asked)

    def tidy(self):
        """After a check, delete what has had no use for a whole round. Lists then stay short."""
        expected, self._spares_remote = self.expected, False
        in_use = {REMOTE, *(form for n in expected.asked for form in (f"input-{n}", f"{n}-kept"))}
        for site, kind, name in self._retiring:
            self._sites[site].delete(kind, NAMESPACE, name)
            for uids in (expected.kept, expected.foreign):
                uids.pop((site, kind, name), None)
        self._retiring = {key for key in expected.kept | expected.foreign if key[2] not in in_use}

    def remember(self):
        """Call it just before a snapshot of etcd. Returns what `recall` takes."""
        self._spares_remote = True
        return copy.deepcopy((self.expected, self.holds.held))

    def recall(self, remembered):
        # What is on the remote cluster stays there.
        far = {key: uid for key, uid in self.expected.foreign.items() if key[0] == REMOTE}
        self.expected, self.holds.held = remembered
        self.expected.foreign |= far

    def observe(self):
        """Note what must never happen, while it shows. Returns each site's ConfigMaps."""
        expected, live, config_maps = self.expected, {}, {}
        for site, cluster in self._sites.items():
            config_maps[site] = cluster.list("ConfigMap", NAMESPACE)
            self.holds.observe(config_maps[site])
            for obj in config_maps[site] + cluster.list("Secret", NAMESPACE, labels="owner!=helm"):
                name, uid = obj["metadata"]["name"], obj["metadata"]["uid"]
                live[site, obj["kind"], name] = uid
                if name.endswith("-kept"):
                    expected.kept.setdefault((site, obj["kind"], name), uid)
                password = obj.get("data", {}).get("password")
                if password and expected.passwords.setdefault(name, password) != password:
                    self.rekeyed.add(name)
        # By UID, since what is deleted may be made again.
        for uids, lost in ((expected.kept, self.lost_kept), (expected.foreign, self.lost_foreign)):
            lost.update(key[2] for key, uid in uids.items() if live.get(key) != uid)
        return config_maps

    def read_condition(self, asked):
        """Note it if the third party's condition is not as it was left. Returns the object."""
        obj = self._hub.get(asked.kind, NAMESPACE, asked.name)
        if condition(obj, _THEIRS["type"]) != asked.theirs:
            self.robbed.add(asked.name)
        return obj

    def _edit(self, asked):
        troubled = asked.kind == RELEASE and self._random.random() < 0.3
        asked.trouble = self._random.choice(["template", "pre", "post"]) if troubled else ""
        self._respecify(asked)

    def _edit_held(self, _):
        held = [asked for asked in self.expected.asked.values() if asked.name in self.holds.held]
        return bool(held) and self._respecify(self._random.choice(held))

    def _replace(self, asked):
        if self._is_spared(asked):
            return False
        status = self.read_condition(asked).get("status", {})
        # Until it has adopted its release again, its deletion is meant to leave that.
        if asked.kind == RELEASE and asked.was_restored and "storageNamespace" not in status:
            return False
        self._hub.delete(asked.kind, NAMESPACE, asked.name)
        del self.expected.asked[asked.name]
        return self._add(asked.kind, asked.site, asked.corrects_drift)

    def _hold_or_release(self, asked):
        if not self.may_hold or self._is_spared(asked):
            return False
        if asked.name in self.holds.held:
            self.observe()
            return self.holds.release(asked)
        by_pin = self._random.random() < 0.6 and asked.kind == RELEASE
        (self.holds.pin if by_pin else self.holds.freeze)(asked)
        # A spec that fails would show nothing, even if the hold were overlooked.
        asked.trouble = ""
        return self._respecify(asked)

    def _is_spared(self, asked):
        return self._spares_remote and asked.site == REMOTE

    def _pause(self, _):
        return self.may_hold and self.holds.pause()

    def _revise(self, _=None):
        self.expected.revision = f"r{next(self._numbers)}"
        self._hub.apply(specs.blueprint(self.expected.revision), NAMESPACE)

    def _meddle(self, asked):
        """A third party changes or deletes an object. It leaves alone what holds data."""
        if not asked.corrects_drift:
            return False
        part = self._random.choice(asked.parts)
        target = "ConfigMap", NAMESPACE, f"{asked.name}-{part}"
        cluster, draw = self._sites[asked.site], self._random.random()
        may_delete = asked.kind != RELEASE or self._is_idle(asked)
        with unless(404):
            if may_delete and draw < 0.2:
                kind = "Deployment" if asked.kind == RELEASE else "Secret"
                cluster.request("DELETE", cluster.path(kind, NAMESPACE, asked.name))
            elif may_delete and draw < 0.6 and part != "kept":
                cluster.request("DELETE", cluster.path(*target))
            else:
                cluster.patch(*target, {"data": {"change": "0"}})
            return True
        return False

    def _is_idle(self, asked):
        """As in Helm, an operation waits for a deleted object until its timeout, and then fails.

        One that begins after this has a hook to run first, unless it is the rollback of a pin.
        """
        selector = f"owner=helm,name={asked.name}"
        records = self._sites[asked.site].list("Secret", NAMESPACE, labels=selector)
        labels = [record["metadata"]["labels"] for record in records]
        newest = max(labels, key=lambda each: int(each["version"]), default={})
        return newest.get("status") == "deployed" and asked.name not in self.holds.held

    def _add_lookalike(self, site, config_maps):
        """A stranger's object with a copy of the labels and annotations of one of ours."""
        names = {f"{name}-{part}" for name in self.expected.asked for part in _PARTS}
        if ours := [obj["metadata"] for obj in config_maps if obj["metadata"]["name"] in names]:
            model = self._random.choice(ours)
            lookalike = config_map(f"foreign-{next(self._numbers)}")
            lookalike["metadata"] |= {key: model.get(key, {}) for key in ("labels", "annotations")}
            self._put_foreign(site, lookalike)

    def _put_foreign(self, site, obj):
        made = self._sites[site].apply(obj, NAMESPACE)["metadata"]
        self.expected.foreign.setdefault((site, obj["kind"], made["name"]), made["uid"])

    def _add(self, kind, site, corrects_drift, trouble=""):
        asked = Asked(kind, f"{kind.lower()}{next(self._numbers)}", site, corrects_drift)
        asked.trouble = trouble
        self.expected.asked[asked.name] = asked
        self._rotate(asked)
        self._respecify(asked)

    def _write_condition(self, asked):
        theirs = {**_THEIRS, "message": f"change {asked.change}"}
        while asked.theirs != theirs:
            obj = self.read_condition(asked)
            conditions = obj.get("status", {}).get("conditions", ())
            others = [each for each in conditions if each["type"] != theirs["type"]]
            patch = {
                "metadata": {"resourceVersion": obj["metadata"]["resourceVersion"]},
                "status": {"conditions": [*others, theirs]},
            }
            with unless(409):
                self._hub.patch(asked.kind, NAMESPACE, asked.name, patch, subresource="status")
                asked.theirs = theirs

    def _rotate(self, asked):
        asked.token = f"{MARK}-{next(self._numbers)}"
        data = {"values.yaml": f"token: {asked.token}", "token": asked.token}
        self._put_foreign(HUB, secret(f"input-{asked.name}", data))

    def _respecify(self, asked):
        asked.change = next(self._numbers)
        asked.parts = self._random.sample([*_PARTS, "kept"], self._random.randint(1, 4))
        self._hub.apply(asked.manifest(), NAMESPACE)
        # Just as the operator sets about writing the same status.
        self._write_condition(asked)


@contextlib.contextmanager
def unless(status):
    """Leave the block if the server refuses a request with that status."""
    try:
        yield
    except RefusedRequest as error:
        if error.status != status:
            raise
