"""Every CRD that the operator serves, generated from the models."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from trimtab.api import (
    cluster,
    composite,
    extension,
    helmrelease,
    helmrelease_status,
    kinds,
    sources,
    sources_status,
)
from trimtab.api.model import Model
from trimtab.api.schema import Schema, structural_schema

Column = dict[str, str]


def column(name: str, path: str, type_: str = "string") -> Column:
    return {"name": name, "type": type_, "jsonPath": path}


AGE = column("Age", ".metadata.creationTimestamp", "date")
READY = column("Ready", '.status.conditions[?(@.type=="Ready")].status')
STATUS = column("Status", '.status.conditions[?(@.type=="Ready")].message')
_URL = column("URL", ".spec.url")
PARENT_COLUMNS = (
    READY,
    column("Children", ".status.display.readyChildren"),
    column("State", ".status.display.state"),
    column("Message", ".status.display.message"),
    AGE,
)
_SOURCE_CATEGORIES = ("all", "fluxcd", "fluxcd-sources")


@dataclass(frozen=True)
class Definition:
    kind: kinds.Kind
    description: str
    spec: type[Model] | Schema
    status: type[Model]
    columns: Sequence[Column]
    short_names: Sequence[str] = ()
    categories: Sequence[str] = ()

    def crd(self) -> dict[str, Any]:
        kind = self.kind
        names: dict[str, Any] = {
            "kind": kind.kind,
            "listKind": f"{kind.kind}List",
            "plural": kind.plural,
            "singular": kind.kind.lower(),
        }
        if self.short_names:
            names["shortNames"] = list(self.short_names)
        if self.categories:
            names["categories"] = list(self.categories)
        served = {
            "name": kind.version,
            "served": True,
            "storage": True,
            "subresources": {"status": {}},
            "additionalPrinterColumns": [dict(each) for each in self.columns],
            "schema": {"openAPIV3Schema": self._schema()},
        }
        return {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": kind.crd_name},
            "spec": {
                "group": kind.group,
                "names": names,
                "scope": "Namespaced" if kind.namespaced else "Cluster",
                "versions": [served],
            },
        }

    def _schema(self) -> Schema:
        spec = self.spec if isinstance(self.spec, dict) else structural_schema(self.spec)
        if not spec.get("required"):
            # The server applies neither defaults nor rules to a spec that is left out.
            spec = {"default": {}, **spec}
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
        kinds.HELM_RELEASE,
        "A Helm release that is kept installed from a chart and values.",
        helmrelease.HelmReleaseSpec,
        helmrelease_status.HelmReleaseStatus,
        columns=(AGE, READY, STATUS),
        short_names=("hr",),
        categories=("all", "fluxcd", "fluxcd-appliers"),
    ),
    Definition(
        kinds.HELM_REPOSITORY,
        "A repository of Helm charts, with an index or in an OCI registry.",
        sources.HelmRepositorySpec,
        sources_status.HelmRepositoryStatus,
        columns=(_URL, AGE, READY, STATUS),
        short_names=("helmrepo",),
        categories=_SOURCE_CATEGORIES,
    ),
    Definition(
        kinds.OCI_REPOSITORY,
        "An artifact in an OCI registry, followed by tag, version range or digest.",
        sources.OCIRepositorySpec,
        sources_status.OCIRepositoryStatus,
        columns=(_URL, READY, STATUS, AGE),
        short_names=("ocirepo",),
        categories=_SOURCE_CATEGORIES,
    ),
    Definition(
        kinds.HELM_CHART,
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
        kinds.GIT_REPOSITORY,
        "The files of a Git repository, followed by branch, tag, version range or commit.",
        sources.GitRepositorySpec,
        sources_status.GitRepositoryStatus,
        columns=(_URL, AGE, READY, STATUS),
        short_names=("gitrepo",),
        categories=_SOURCE_CATEGORIES,
    ),
    Definition(
        kinds.COMPOSITE,
        "Many resources as one: applied in order, watched, pruned, and deleted in reverse.",
        composite.CompositeSpec,
        composite.CompositeStatus,
        columns=(
            *PARENT_COLUMNS[:2],
            column("Clusters", ".status.display.readyClusters"),
            *PARENT_COLUMNS[2:],
        ),
        categories=("trimtab",),
    ),
    Definition(
        kinds.CLUSTER,
        "Another cluster, which Composites in this namespace can select.",
        cluster.ClusterSpec,
        cluster.ClusterStatus,
        columns=(READY, column("Version", ".status.version"), STATUS, AGE),
        categories=("trimtab",),
    ),
    Definition(
        kinds.EXTENSION,
        "An add-on: charts that are installed always, or only while something needs them.",
        extension.ExtensionSpec,
        extension.ExtensionStatus,
        columns=(
            column("Installed", '.status.conditions[?(@.type=="Installed")].status'),
            column("Required", '.status.conditions[?(@.type=="RequiredRuntime")].status'),
            READY,
            STATUS,
            AGE,
        ),
        categories=("trimtab",),
    ),
)


def crds() -> list[dict[str, Any]]:
    return [definition.crd() for definition in DEFINITIONS]
