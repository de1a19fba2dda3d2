"""Many simulated runs at once: in this process, on every core, or on a Dask cluster, with the same results."""

from capsim.experiment.workers.pool import Progress, Workers, open_workers

__all__ = ["Progress", "Workers", "open_workers"]
