"""Trimtab: a Kubernetes operator for Helm releases and composed resources.

Only ``trimtab.conditions``, ``trimtab.composite`` and ``trimtab.testing`` are public.
"""
