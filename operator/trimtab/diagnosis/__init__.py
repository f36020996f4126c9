"""Reads a cluster to say how things stand and why. It writes nothing, and needs no operator."""
