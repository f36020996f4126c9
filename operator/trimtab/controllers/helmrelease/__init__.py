"""The HelmRelease controller, and the drift controller that shares its status."""
