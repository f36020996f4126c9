"""Identities, discovery, requests and shared watches."""
