"""The Extension kind (trimtab.dev/v1alpha1)."""

from typing import Annotated, Literal

from pydantic import Field

from trimtab.api.composite import Summary
from trimtab.api.helmrelease import ValuesReference
from trimtab.api.meta import Status
from trimtab.api.model import Duration, FreeForm, Model, Name, NamespaceName
from trimtab.api.sources import OCIRepositorySpec

_ChartName = Annotated[str, Field(max_length=40, pattern=r"^[a-z]([-a-z0-9]*[a-z0-9])?$")]


class DemandedResource(Model):
    api_version: Annotated[
        str, Field(max_length=316, pattern=r"^([a-z0-9][a-z0-9.-]*/)?[a-z][a-z0-9-]*$")
    ]
    """API version of the objects. Their CRD need not exist yet."""
    kind: Annotated[str, Field(max_length=63, pattern=r"^[A-Z][A-Za-z0-9]*$")]
    """Their kind."""
    type: Name | None = None
    """Count only the objects whose spec.type is this."""


class ChartSource(OCIRepositorySpec):
    interval: Duration = 600.0
    """How often to look for a new revision. Defaults to 10m."""


class ExtensionChart(Model):
    name: _ChartName
    """Name of the chart within this Extension."""
    source: ChartSource
    """Where the chart is. It takes the fields of an OCIRepository."""
    cluster: Literal["Runtime", "Virtual"] = "Runtime"
    """Install on the operator's cluster (Runtime, the default) or on the garden (Virtual)."""
    policy: Literal["Always", "OnDemand"] = "Always"
    """Install always (the default), or only while an object of spec.resources exists."""
    target_namespace: NamespaceName | None = None
    """Namespace to install into, which is created if need be. Defaults to the operator's."""
    depends_on: list[_ChartName] = Field(default_factory=list)
    """Names of the charts that must be ready first, and that are uninstalled after this one."""
    values: FreeForm = Field(default_factory=dict)
    """Values for the chart, merged over valuesFrom."""
    values_from: list[ValuesReference] = Field(default_factory=list)
    """Secrets and ConfigMaps in the operator's namespace that hold values, merged in order."""


class ExtensionSpec(Model):
    charts: Annotated[list[ExtensionChart], Field(max_length=50)]
    """The charts to install."""
    resources: Annotated[list[DemandedResource], Field(default_factory=list, max_length=50)]
    """The objects that the extension serves. While one exists, it is required."""
    garden: Name | None = None
    """Cluster in the operator's namespace that must be ready first, and takes Virtual charts."""
    service_account_name: Name | None = None
    """Account in the operator's namespace that installs Runtime charts and lists resources."""


class ExtensionStatus(Status):
    summary: Summary | None = None
    """The sources and releases of the wanted charts, counted by state."""
