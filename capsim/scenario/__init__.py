"""What an experiment is: load, workload, HPA and SLO, and the readers that build one from a user's files."""
