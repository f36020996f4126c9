"""Composites: on the hub, fanned out over clusters, or as blueprints of a new kind."""
