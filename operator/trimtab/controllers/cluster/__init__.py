"""Says whether each Cluster can be reached, and keeps it until its children are gone."""
