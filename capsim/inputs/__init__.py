"""The readers that make a scenario: YAML, traces and manifests."""
