"""What an experiment is: its load, its services and their SLO."""
