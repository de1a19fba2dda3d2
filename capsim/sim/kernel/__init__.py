"""The compiled part of the simulator: requests, pods' threads and the metrics pipeline, as functions over arrays."""
