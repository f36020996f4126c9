"""What every benchmark runs on: a rig, the systems under test, and the means to measure them."""
