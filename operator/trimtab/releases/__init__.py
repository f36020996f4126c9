"""Helm's records and hooks, and the actions on a release."""
