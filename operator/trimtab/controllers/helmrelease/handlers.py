"""Wires the HelmRelease kind to its two writers."""

from functools import partial

from trimtab import programs
from trimtab.api.kinds import HELM_RELEASE
from trimtab.controllers.helmrelease import drift
from trimtab.controllers.helmrelease.reconcile import reconcile
from trimtab.controllers.helmrelease.shared import Shared
from trimtab.render.helm import HelmRenderer
from trimtab.runtime.manager import Runtime


def setup(runtime: Runtime) -> None:
    helm, options = programs.find("helm"), runtime.options
    renderer = HelmRenderer(
        helm,
        allow_dns="AllowDNSLookups" in options.feature_gates,
        no_remote_schemas=options.no_remote_schemas,
    )
    shared = Shared(helm, renderer)
    runtime.control("helmrelease", HELM_RELEASE, partial(reconcile, shared))
    runtime.control("drift", HELM_RELEASE, partial(drift.reconcile, shared), aspect=drift.aspect)
