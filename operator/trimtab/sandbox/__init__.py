"""A local control plane on loopback."""
