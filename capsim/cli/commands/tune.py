"""`capsim tune`."""

from typing import TYPE_CHECKING, Annotated

import typer

from capsim.cli import output
from capsim.cli.options.common import DEFAULT_OUT, Dask, FigureFormat, Jobs, Json, Modes, NoPlot, Out, PlotFormat, Seed
from capsim.cli.options.scenario import Manifests, Overrides, ScenarioArgument, SettingsFile, Target
from capsim.cli.options.values import share, whole_number
from capsim.cli.workers import journal_path, watched_workers
from capsim.experiment.limits import MOST_REPEATS

if TYPE_CHECKING:
    from capsim.experiment.tuning.handover import TuneRequest
    from capsim.experiment.tuning.identity import Identity
    from capsim.scenario.arms import Arm
    from capsim.scenario.model import Scenario


def tune(
    scenario: ScenarioArgument,
    mode: Modes = "reactive,adaptive",
    budget: Annotated[
        int,
        typer.Option(
            metavar="N", parser=whole_number("--budget", 4, 5000), help="Combinations of settings to try for each mode."
        ),
    ] = 200,
    seed: Seed = 1,
    repeats: Annotated[
        int,
        typer.Option(
            metavar="N",
            parser=whole_number("--repeats", 2, MOST_REPEATS),
            help="Choose on this many seeds, and report on as many others.",
        ),
    ] = 10,
    hold_out: Annotated[
        float,
        typer.Option(
            metavar="SHARE",
            parser=share("--hold-out", 0, 0.9),
            show_default="a third",
            help="The end of a trace to keep for the report.",
        ),
    ] = 1 / 3,
    overrides: Overrides = None,
    settings: SettingsFile = None,
    manifests: Manifests = None,
    target: Target = None,
    jobs: Jobs = None,
    dask: Dask = None,
    out: Out = DEFAULT_OUT,
    no_plot: NoPlot = False,
    plot_format: FigureFormat = PlotFormat.png,
    as_json: Json = False,
) -> None:
    """Find the cheapest settings that meet the SLO, in simulation, and write them as an HPA.

    Example: capsim tune traffic.csv --manifest app.yaml --set workload.service_time=20ms
    """
    from capsim.cli.commands.tune_output import print_tuning, tuning_json
    from capsim.experiment.planning import remarks_on, reviewed, taken
    from capsim.experiment.tuning import tuner
    from capsim.experiment.tuning.handover import TuneRequest
    from capsim.experiment.tuning.stretches import split
    from capsim.records.files import check_room
    from capsim.report.tuning_files import write_files
    from capsim.scenario.remarks import announce

    request = TuneRequest(manifests or (), target, settings, overrides or (), source=scenario)
    loaded, variants, identities = _load(request, mode)
    said, variants = taken(variants), reviewed(variants)
    announce(remarks_on(variants).since(said))
    stretches = split(loaded, variants[0].curve, hold_out)
    seeds = tuner.Seeds.starting_at(seed, repeats, stretches.searched.curve.duration)
    check_room(out, runs=1, rows=0)

    with watched_workers(jobs, dask, journal_path(out, "tune", (request, mode, seed)), "Tuning") as workers:
        tuning = tuner.tune(workers, loaded, variants, stretches, seeds, budget)
        files = write_files(tuning, request, identities, out, None if no_plot else plot_format)
    if as_json:
        output.print_json(tuning_json(tuning, request, files, identities, workers))
    else:
        print_tuning(tuning, request, files, identities)


def _load(request: "TuneRequest", modes: str) -> "tuple[Scenario, list[Arm], dict[str, Identity]]":
    from capsim.experiment.planning import taken
    from capsim.experiment.tuning.hpa_file import hpa_object
    from capsim.experiment.tuning.identity import identify
    from capsim.experiment.tuning.pods import check_service_time, with_assured_cpu
    from capsim.inputs.manifests import read_objects
    from capsim.scenario.remarks import announce

    loaded, given, *_ = request.load(request.source, modes)
    shared = identify(loaded, request.objects, request.target)
    check_service_time(loaded)
    arms = [arm.with_scenario(with_assured_cpu(arm.scenario)) for arm in given]
    for arm in arms:
        arm.scenario.service.new_autoscaler().check()
    announce(taken(arms))
    identities = {}
    for arm in arms:
        name, own = arm.mode.name, loaded.arms.get(arm.mode.name)
        identities[name] = (
            identify(arm.scenario, read_objects(own.manifest), own.target) if own and own.manifest else shared
        )
        hpa_object(arm.scenario.hpa, identities[name])  # what Kubernetes would refuse is refused before the search
    return with_assured_cpu(loaded), arms, identities
