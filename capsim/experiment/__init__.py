"""What starts runs: one experiment, the workers, the searches, sizing, calibrating and validating."""
