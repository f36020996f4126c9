"""Every CRD that the operator serves, generated from the models."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from trimtab.api import helmrelease, helmrelease_status, sources, sources_status
from trimtab.api.model import Model
from trimtab.api.schema import Schema, structural_schema

Column = dict[str, str]


def column(name: str, path: str, type_: str = "string") -> Column:
    return {"name": name, "type": type_, "jsonPath": path}


AGE = column("Age", ".metadata.creationTimestamp", "date")
READY = column("Ready", '.status.conditions[?(@.type=="Ready")].status')
STATUS = column("Status", '.status.conditions[?(@.type=="Ready")].message')
_URL = column("URL", ".spec.url")
_SOURCES = "source.toolkit.fluxcd.io/v1"
_SOURCE_CATEGORIES = ("all", "fluxcd", "fluxcd-sources")


@dataclass(frozen=True)
class Definition:
    api_version: str
    kind: str
    plural: str
    description: str
    spec: type[Model] | Schema
    status: type[Model]
    columns: Sequence[Column]
    short_names: Sequence[str] = ()
    categories: Sequence[str] = ()
    namespaced: bool = True

    def crd(self) -> dict[str, Any]:
        group, _, version = self.api_version.partition("/")
        names: dict[str, Any] = {
            "kind": self.kind,
            "listKind": f"{self.kind}List",
            "plural": self.plural,
            "singular": self.kind.lower(),
        }
        if self.short_names:
            names["shortNames"] = list(self.short_names)
        if self.categories:
            names["categories"] = list(self.categories)
        served = {
            "name": version,
            "served": True,
            "storage": True,
            "subresources": {"status": {}},
            "additionalPrinterColumns": [dict(each) for each in self.columns],
            "schema": {"openAPIV3Schema": self._schema()},
        }
        return {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": f"{self.plural}.{group}"},
            "spec": {
                "group": group,
                "names": names,
                "scope": "Namespaced" if self.namespaced else "Cluster",
                "versions": [served],
            },
        }

    def _schema(self) -> Schema:
        spec = self.spec if isinstance(self.spec, dict) else structural_schema(self.spec)
        status = structural_schema(self.status)
        # Without it, kstatus takes an object that no controller has seen yet for a ready one.
        status["default"] = {"observedGeneration": -1}
        return {
            "type": "object",
            "description": self.description,
            "properties": {
                "apiVersion": {"type": "string"},
                "kind": {"type": "string"},
                "metadata": {"type": "object"},
                "spec": {"description": "The desired state.", **spec},
                "status": {"description": "The observed state.", **status},
            },
        }


DEFINITIONS = (
    Definition(
        "helm.toolkit.fluxcd.io/v2",
        "HelmRelease",
        "helmreleases",
        "A Helm release that is kept installed from a chart and values.",
        helmrelease.HelmReleaseSpec,
        helmrelease_status.HelmReleaseStatus,
        columns=(AGE, READY, STATUS),
        short_names=("hr",),
        categories=("all", "fluxcd", "fluxcd-appliers"),
    ),
    Definition(
        _SOURCES,
        "HelmRepository",
        "helmrepositories",
        "A repository of Helm charts, with an index or in an OCI registry.",
        sources.HelmRepositorySpec,
        sources_status.HelmRepositoryStatus,
        columns=(_URL, AGE, READY, STATUS),
        short_names=("helmrepo",),
        categories=_SOURCE_CATEGORIES,
    ),
    Definition(
        _SOURCES,
        "OCIRepository",
        "ocirepositories",
        "An artifact in an OCI registry, followed by tag, version range or digest.",
        sources.OCIRepositorySpec,
        sources_status.OCIRepositoryStatus,
        columns=(_URL, READY, STATUS, AGE),
        short_names=("ocirepo",),
        categories=_SOURCE_CATEGORIES,
    ),
    Definition(
        _SOURCES,
        "HelmChart",
        "helmcharts",
        "One chart from a source, kept at the newest version that matches.",
        sources.HelmChartSpec,
        sources_status.HelmChartStatus,
        columns=(
            column("Chart", ".spec.chart"),
            column("Version", ".spec.version"),
            column("Source Kind", ".spec.sourceRef.kind"),
            column("Source Name", ".spec.sourceRef.name"),
            AGE,
            READY,
            STATUS,
        ),
        short_names=("hc",),
        categories=_SOURCE_CATEGORIES,
    ),
    Definition(
        _SOURCES,
        "GitRepository",
        "gitrepositories",
        "The files of a Git repository, followed by branch, tag, version range or commit.",
        sources.GitRepositorySpec,
        sources_status.GitRepositoryStatus,
        columns=(_URL, AGE, READY, STATUS),
        short_names=("gitrepo",),
        categories=_SOURCE_CATEGORIES,
    ),
)


def crds() -> list[dict[str, Any]]:
    return [definition.crd() for definition in DEFINITIONS]
