"""`capsim hpa`: the simulator's HPA controller on its own."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(help="Run capsim's model of the HPA controller on its own.", no_args_is_help=True)


@app.command()
def replay(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="Recorded HPA ticks: one JSON case a line, gzipped or not.")
    ],
) -> None:
    """Print the replicas that the HPA sets at each recorded tick, and why, as a JSON line a tick.

    Example: capsim hpa replay decisions.jsonl.gz
    """
    from capsim.inputs.hpa_recording import read_cases
    from capsim.inputs.hpa_recording import replay as replay_case

    # Held until the last case has been read, so that a damaged file never leaves half an answer in a pipe.
    lines = [
        json.dumps({"name": case.name, "t": step.t, "replicas": verdict.replicas, "reason": verdict.reason}) + "\n"
        for case in read_cases(file)
        for step, verdict in replay_case(case)
    ]
    sys.stdout.writelines(lines)
