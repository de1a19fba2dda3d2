"""What adds and removes nodes: cluster-autoscaler and Karpenter."""
