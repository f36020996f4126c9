"""From a chart and values to manifests."""
