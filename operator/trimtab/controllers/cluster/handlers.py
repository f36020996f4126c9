"""Registers the Cluster controller."""

from trimtab.api.kinds import CLUSTER
from trimtab.controllers.cluster.reconcile import reconcile
from trimtab.runtime.manager import Runtime


def setup(runtime: Runtime) -> None:
    runtime.control("cluster", CLUSTER, reconcile)
