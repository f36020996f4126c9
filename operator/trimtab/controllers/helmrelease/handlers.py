"""Wires the HelmRelease kind to its two writers."""

from functools import partial

from trimtab.api.kinds import HELM_RELEASE
from trimtab.controllers.helmrelease import drift
from trimtab.controllers.helmrelease.reconcile import reconcile
from trimtab.controllers.helmrelease.shared import Shared
from trimtab.runtime.manager import Runtime


def setup(runtime: Runtime) -> None:
    shared = Shared.under(runtime.options)
    runtime.control("helmrelease", HELM_RELEASE, partial(reconcile, shared))
    runtime.control("drift", HELM_RELEASE, partial(drift.reconcile, shared), aspect=drift.aspect)
