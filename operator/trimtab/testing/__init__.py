"""Test a chart's life on a cluster, from Python. Importing this needs no pytest."""

from trimtab.errors import Failure
from trimtab.testing.client import Client, WaitTimeout
from trimtab.testing.config import App, HelmReleaseConfig, SourceKind, ValuesSource

__all__ = [
    "App",
    "Client",
    "Failure",
    "HelmReleaseConfig",
    "SourceKind",
    "ValuesSource",
    "WaitTimeout",
]
