"""A live run as evidence."""

from capsim.errors import InputError
from capsim.records.reading import RunFiles
from capsim.records.record import Record


def trusted_record(report: RunFiles) -> Record:
    """The run's record, if the run was live, whole and valid."""
    record = report.record
    if record is None:
        raise InputError(f"{report.path} has no .json beside it. Keep the two files of a run together.")
    if record.backend != "cluster":
        raise InputError(f"{report.path} is simulated. Name a live run, from `capsim run --backend cluster`.")
    if not record.valid or record.summary is None:
        raise InputError(f"{report.path} is not a valid run: {'; '.join(record.problems)}. Run it again.")
    if abs(report.column("elapsed_s")[-1] - record.summary.duration_s) > 0.01:
        raise InputError(f"{report.path} has lost rows since it was written. Restore the original.")
    return record
