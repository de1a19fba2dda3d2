"""The notes and warnings under a table."""

import os
import sys

from capsim.cli import output
from capsim.scenario.remarks import Remarks


def print_remarks(remarks: Remarks, *, were_said: bool) -> None:
    """What was said on stderr before the runs is repeated only where the results go elsewhere, as to a file."""
    if were_said and _share_a_destination():
        if count := len(remarks.warnings):
            output.print_line(f"Read this with the {'warning' if count == 1 else f'{count} warnings'} above.")
        return
    for heading, sentences in remarks.sections.items():
        output.print_line("\n".join(["", f"{heading}:", *(f"- {sentence}" for sentence in sentences)]))


def _share_a_destination() -> bool:
    try:
        return os.path.sameopenfile(sys.stdout.fileno(), sys.stderr.fileno())
    except OSError:  # a stream in memory
        return False
