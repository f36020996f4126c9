"""One package per controller. None imports another."""
