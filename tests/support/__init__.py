"""What tests share: clusters to run on, and builders of charts and manifests."""
