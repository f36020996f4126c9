"""The controllers of HelmRepository, HelmChart, OCIRepository and GitRepository."""
