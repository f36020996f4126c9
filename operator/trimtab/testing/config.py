"""What a test asks to have installed. A mistake is refused here, before any request."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from enum import StrEnum
from typing import Any

from trimtab.compat.durations import format_duration, parse_duration

# YAML text, or a mapping.
Values = str | Mapping[str, Any]
# Such as "5m", or seconds.
Duration = str | float | timedelta

DEFAULT_PRIORITY = 25


class SourceKind(StrEnum):
    OCI_REPOSITORY = "OCIRepository"
    HELM_REPOSITORY = "HelmRepository"


@dataclass(frozen=True)
class ValuesSource:
    """A ConfigMap or Secret of values. Secrets beat ConfigMaps, and then higher priorities win."""

    kind: str
    name: str
    values_key: str = "values.yaml"
    optional: bool = False
    priority: int = DEFAULT_PRIORITY

    def __post_init__(self) -> None:
        if self.kind not in ("ConfigMap", "Secret"):
            raise ValueError(f"kind must be ConfigMap or Secret, not {self.kind!r}")


@dataclass(frozen=True)
class HelmReleaseConfig:
    """A HelmRelease, with its source and values. An empty field takes its default."""

    name: str
    namespace: str
    chart_name: str
    chart_version: str = ""
    target_namespace: str = ""
    storage_namespace: str = ""
    release_name: str = ""
    source_kind: SourceKind | str = SourceKind.OCI_REPOSITORY
    source_name: str = ""
    source_namespace: str = ""
    source_url: str = ""
    interval: Duration = "5m"
    timeout: Duration = "5m"
    retries: int = 10
    service_account_name: str = ""
    kube_config_secret_name: str = ""
    in_cluster: bool = False
    # Left out of the repr, which pytest prints for a failed test: values often hold passwords.
    values: Values | None = field(default=None, repr=False)
    inline_values: bool = False
    values_from: Sequence[ValuesSource] = ()

    def __post_init__(self) -> None:
        for required in ("name", "namespace", "chart_name"):
            if not getattr(self, required):
                raise ValueError(f"{required} is required")
        if self.source_kind not in list(SourceKind):
            raise ValueError(
                f"source_kind must be {' or '.join(SourceKind)}, not {self.source_kind!r}"
            )
        if not isinstance(self.chart_version, str):
            raise ValueError(f"chart_version must be text, not {self.chart_version!r}")
        if self.in_cluster and self.kube_config_secret_name:
            raise ValueError("in_cluster and kube_config_secret_name exclude each other")
        duration_text(self.interval)
        duration_text(self.timeout)


@dataclass(frozen=True)
class App:
    """An application from a catalog, in the terms of Giant Swarm's App.

    `catalog` is an oci:// or http(s):// URL, the name of a HelmRepository in `release_namespace`,
    or empty for the client's default registry.
    """

    install_name: str
    app_name: str
    version: str = ""
    catalog: str = ""
    # Where the chart is installed, and where its HelmRelease lives.
    namespace: str = "default"
    release_namespace: str = "default"
    cluster: str = ""
    user_config: Values | None = field(default=None, repr=False)
    extra_configs: Sequence[ValuesSource] = ()

    def to_config(self) -> HelmReleaseConfig:
        by_name = bool(self.catalog) and "://" not in self.catalog
        indexed = by_name or self.catalog.startswith(("http://", "https://"))
        url = (
            self.catalog
            if indexed
            else self.catalog and f"{self.catalog.rstrip('/')}/{self.app_name}"
        )
        return HelmReleaseConfig(
            name=self.install_name,
            namespace=self.release_namespace,
            chart_name=self.app_name,
            chart_version=self.version,
            release_name=self.install_name,
            target_namespace=self.namespace,
            # A workload cluster has no namespace of the hub's to keep the records in.
            storage_namespace=self.namespace,
            source_kind=SourceKind.HELM_REPOSITORY if indexed else SourceKind.OCI_REPOSITORY,
            source_name=self.catalog if by_name else self.install_name,
            source_url="" if by_name else url,
            kube_config_secret_name=self.cluster and f"{self.cluster}-kubeconfig",
            values=self.user_config,
            values_from=[replace(source, values_key="values") for source in self.extra_configs],
        )


def duration_text(duration: Duration) -> str:
    if isinstance(duration, str):
        parse_duration(duration)
        return duration
    return format_duration(
        duration.total_seconds() if isinstance(duration, timedelta) else duration
    )
