"""A whole tuning: search each step, choose, and then measure the answers on fresh seeds."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean

from capsim.analysis.gates import breaches
from capsim.autoscalers.contract import MAX_REPLICAS, Signal
from capsim.control.registry import REACTIVE
from capsim.experiment.collapse import may_collapse, without_short_windows
from capsim.experiment.running import remarks_on
from capsim.experiment.search import Measurement, evaluate_in_full, is_screened, measure, moved
from capsim.experiment.tuning.candidates import Candidate, Step, candidates, with_headroom, with_lower_floors
from capsim.experiment.tuning.choosing import Charge, Chooser, TunedArm
from capsim.experiment.tuning.days import CHECKED, LADDERS, Day
from capsim.experiment.tuning.planning import MOST_SIMULATED, Stretch, TuneRequest
from capsim.experiment.tuning.pod_sizes import other_sizes
from capsim.experiment.tuning.ranking import choose, closest
from capsim.experiment.tuning.results import FixedPods, HeldOut, Limit, Neighbour, Report, Tuning
from capsim.experiment.tuning.wording import month_text
from capsim.experiment.workers import Workers
from capsim.experiment.workers.plans import together
from capsim.progress import log
from capsim.records.record import Record
from capsim.scenario.arms import Arm, Run
from capsim.scenario.changes import change_scenario
from capsim.scenario.remarks import Remarks, announce
from capsim.sim.backend import SimRun, prepare_arm
from capsim.text import one_line

_ROOMIER = 4
_BEST_OF_SEVERAL = (Step.OTHER_METRIC, Step.POD_SIZE, Step.AS_METRIC)
_WORTH_A_LOWER_FLOOR = 0.01


def tune(workers: Workers, request: TuneRequest) -> Tuning:
    searched, later, _ = request.stretches
    as_it_is = Arm(REACTIVE, request.scenario.changed(arms={}), searched.curve)
    for stretch in filter(None, (searched, later)):  # a refusal comes now, and not after the search
        for arm in (*request.arms, as_it_is):
            _prepared_for(stretch, arm)
    prepared, modes = [_prepared_for(searched, arm) for arm in request.arms], [arm.mode.name for arm in request.arms]
    groups = [list(candidates(arm, request.identities[arm.mode.name], searched.peak_rps, modes)) for arm in prepared]
    noted = [own.arm.with_notes(*_on_space(own)) for own, *_ in groups]
    if request.pod_size:
        place = modes.index(REACTIVE.name)
        sizes, left_out = other_sizes(groups[place][0], prepared[place], searched.peak_rps)
        groups[place] += sizes
        noted[place] = noted[place].with_notes(*left_out)
    remarks = remarks_on(noted)
    announce(remarks.since(remarks_on(request.arms)))
    entrants = [_guarded(candidate) if request.margin else candidate for group in groups for candidate in group]
    by_model = " with the screening model" * any(is_screened(one.arm) for one in entrants)
    log.info(f"Searching{by_model}: {', '.join(one.name for one in entrants)}.")

    tuning = workers.drive(_Tuner(workers, request).tune(entrants, prepare_arm(as_it_is), remarks))
    return replace(tuning, failures=list(_failures(workers, tuning)))


class _Tuner:
    def __init__(self, workers: Workers, request: TuneRequest) -> None:
        self._workers, self._request, self._least = workers, request, float("inf")
        self._waived = 0.0
        self._reports: dict[TunedArm | None, Report] = {}
        self._is_too_large = sum(one.curve.total_requests for one in request.stretches[:2] if one) > MOST_SIMULATED

    async def tune(self, entrants: Sequence[Candidate], as_it_is: Arm, remarks: Remarks) -> Tuning:
        async def own() -> list[TunedArm]:
            self._reports[None] = await self._report(as_it_is)
            return []

        if as_it_is.scenario.node_pools:
            usual = await self._measured(as_it_is, self._request.seeds.search)
            self._waived = Charge.on(as_it_is).a_start * usual.pod_starts
        steps = [self._step([one]) for one in entrants if one.step not in _BEST_OF_SEVERAL]
        steps += [self._step([one for one in entrants if one.step is step]) for step in _BEST_OF_SEVERAL]
        arms = [arm for step in await together([*steps, own()]) for arm in step]
        reports = {arm: self._reports[arm] for arm in arms if arm in self._reports}
        limits, unheld, unsplit, fixed, seeds = [], None, None, [], self._request.seeds
        if choice := choose(list(reports)):
            limits = await together(self._limit(choice.arm, ladder) for ladder in LADDERS)
            if self._request.stretches.later and may_collapse(choice.scenario):
                unsplit = await self._measured(replace(choice.arm, curve=self._request.arms[0].curve), seeds.report)
            if _has_memory_beside_others(choice.arm):
                ignoring = change_scenario(choice.scenario, {"signals.memory": "ignore"})
                unheld = await self._measured(choice.arm.with_scenario(ignoring), seeds.report)
        else:
            fixed = await self._fixed_pods(closest(reports))
        today = self._reports[None]
        return Tuning(self._request, remarks, arms, choice, today, reports, limits, unheld, fixed, [], unsplit)

    async def _step(self, entrants: Sequence[Candidate]) -> list[TunedArm]:
        """Searches each, and reports on the best."""
        arms = await together(self._chooser(one).choose() for one in entrants)
        if arms:
            best = min(arms, key=lambda arm: arm.rank)
            further = await together([self._report_on(best), self._headroom(best), self._lower_floor(best)])
            arms += [arm for step in further for arm in step]
        return arms

    async def _report_on(self, arm: TunedArm) -> list[TunedArm]:
        self._reports[arm] = await self._report(arm.arm)
        return []

    async def _headroom(self, arm: TunedArm) -> list[TunedArm]:
        """Searched from the best numbers too, so that its row shows what pause pods add to those."""
        had, peak_rps = self._request.scenario.headroom, self._request.stretches.searched.peak_rps
        if arm.candidate.name != REACTIVE.name or not (candidate := with_headroom(arm.candidate, had, peak_rps)):
            return []
        best, floor = (*arm.best, candidate.space.origin[-1]), candidate.space.floor
        starts = [(point, candidate.starts[0][1]) for point in dict.fromkeys([best, (*arm.best, 0)])]
        if candidate.reserve:  # and with pause pods in the place of their floor
            starts.append((moved(best, floor.axis, candidate.space.origin[floor.axis]), candidate.reserve))
        await self._report_on(tuned := await self._chooser(candidate).choose(starts))
        return [tuned]

    async def _lower_floor(self, arm: TunedArm) -> list[TunedArm]:
        """Searched only if the user's floor holds pods that the tuned autoscaler would let go."""
        floor = arm.candidate.arm.scenario.autoscaler.min_replicas
        if (
            arm.candidate.name != REACTIVE.name
            or not arm.passed
            or not arm.scenario.service.new_autoscaler().least_floor < floor == arm.scenario.autoscaler.min_replicas
        ):
            return []
        candidate = with_lower_floors(arm.candidate)
        space, own = candidate.space, candidate.space.origin[candidate.space.floor.axis]
        probes = [moved(arm.best, space.floor.axis, place) for place in dict.fromkeys([0, own // 2])]
        lowered = [space.apply(point, candidate.arm) for point in probes]
        results = await measure(self._workers, lowered, self._request.seeds.search, is_screened(candidate.arm))
        charge = Charge.on(candidate.arm, self._waived)
        least, point = min((charge(result), probe) for result, probe in zip(results, probes, strict=True))
        if least > charge(arm.searched[arm.best]) * (1 - _WORTH_A_LOWER_FLOOR):
            return []
        lower = await self._chooser(candidate).choose([(point, candidate.starts[0][1])])
        if lower.passed and lower.scenario.autoscaler.min_replicas < floor and sum(lower.charges) < sum(arm.charges):
            await self._report_on(lower)
        return [lower]

    def _chooser(self, candidate: Candidate) -> Chooser:
        return Chooser(self._workers, self._request, candidate, Charge.on(candidate.arm, self._waived), self._on_found)

    def _on_found(self, candidate: Candidate, result: Measurement) -> None:
        if result.cost < self._least and not candidate.arm.mode.is_bound:
            self._least, cost = result.cost, month_text(result.cost, candidate.arm.curve.duration)
            self._workers.best_so_far = f"Best so far: {cost} a month, {one_line(candidate.name)}"

    async def _report(self, arm: Arm) -> Report:
        async def held_out(one: Arm) -> HeldOut:
            curves = [stretch.curve for stretch in self._request.stretches[:2] if stretch]
            results = await together(self._measured(replace(one, curve=curve), seeds) for curve in curves)
            return HeldOut(results[0], results[1] if results[1:] else None)

        seeds, has_policy = self._request.seeds.report, arm.mode.acts and not arm.mode.is_bound
        own, *alone = await together(map(held_out, [arm, *[replace(arm, mode=REACTIVE)] * has_policy]))
        days = await together(self._on_day(arm, day) for day in CHECKED)
        on_days = dict(zip(CHECKED, days, strict=True))
        return Report(own, on_days, alone[0] if alone else None, await self._neighbours(arm))

    async def _neighbours(self, arm: Arm) -> tuple[Neighbour, ...]:
        if not (specs := arm.scenario.neighbours):
            return ()
        runs = await self._workers.results(_neighbours_misses, [Run(arm, seed) for seed in self._request.seeds.report])
        return tuple(Neighbour(one.name, fmean(run[one.name] for run in runs), one.slo.allowed_misses) for one in specs)

    async def _measured(self, arm: Arm, seeds: range) -> Measurement:
        return (await measure(self._workers, [arm], seeds, self._is_too_large and is_screened(arm)))[0]

    async def _on_day(self, arm: Arm, day: Day) -> Measurement:
        seeds, screened = self._request.seeds.report, is_screened(arm)
        return (await measure(self._workers, [day.of(arm)], seeds[:1] if screened else seeds, screened))[0]

    async def _limit(self, arm: Arm, ladder: Sequence[Day]) -> Limit:
        holds, fails = -1, len(ladder)
        while fails - holds > 1:
            result = await self._on_day(arm, ladder[middle := (holds + fails) // 2])
            is_met = result.worst_misses.mean <= self._request.scenario.slo.allowed_misses
            holds, fails = (middle, fails) if is_met else (holds, middle)
        return Limit(ladder[holds] if holds >= 0 else None, ladder[fails] if fails < len(ladder) else None)

    async def _fixed_pods(self, nearest: TunedArm) -> list[FixedPods]:
        scenario, space, stretch = nearest.scenario, nearest.space, self._request.stretches.searched
        workload = scenario.service.alone
        busy = stretch.peak_rps * workload.unqueued_time / min(1, workload.cpu_ceiling)
        counts = [scenario.autoscaler.max_replicas]
        counts.append(min(MAX_REPLICAS, _ROOMIER * max(counts[0], round(busy))))
        settings = [
            {space.floor_key: count, space.ceiling_key: count, "cluster.initial_replicas": None} for count in counts
        ]
        arms = [prepare_arm(Arm(REACTIVE, change_scenario(scenario, one), stretch.curve)) for one in settings]
        if scenario.has_nodes:
            arms.append(_with_ample_room(arms[-1]))
        results = await together(self._measured(arm, self._request.seeds.choice) for arm in arms)
        return list(map(FixedPods, [*counts, counts[-1]], results))


def _guarded(candidate: Candidate) -> Candidate:
    if not may_collapse(candidate.arm.scenario):
        return candidate
    return replace(candidate, space=without_short_windows(candidate.space))


def _neighbours_misses(run: Run) -> dict[str, float]:
    running = SimRun(run, unobserved=True)
    for _ in running.rows():
        pass
    return {name: one.slo_miss_ratio or 0 for name, one in running.outcome().called.items()}


def _with_ample_room(arm: Arm) -> Arm:
    called = {name: one for name, one in arm.scenario.services.items() if not one.load}
    scenario = arm.scenario.changed(nodes=(), node_pools=(), headroom=0, maintenance=(), services=called)
    return replace(arm, scenario=scenario, curve=replace(arm.curve, neighbours={}))


def _prepared_for(stretch: Stretch, arm: Arm) -> Arm:
    return prepare_arm(replace(arm, curve=stretch.curve))


def _on_space(candidate: Candidate) -> Iterator[str]:
    spec = candidate.arm.scenario.custom_autoscaler
    if spec and not any(axis.key.startswith("custom_autoscaler.settings.") for axis in candidate.space.axes):
        yield (
            f"The autoscaler {spec.kind} offers no settings to search, so tune changes only its minReplicas and "
            "maxReplicas. To search the others, list their candidates in its search_space."
        )


def _has_memory_beside_others(arm: Arm) -> bool:
    scenario = arm.scenario
    signals = set(filter(None, map(scenario.hpa_metrics.signal, scenario.hpa.metrics)))
    return scenario.is_on_hpa and {Signal.MEMORY} < signals


def _failures(workers: Workers, tuning: Tuning) -> Iterator[str]:
    """A rule is held to the reported runs of the choice, or of the mode that it names."""
    request = tuning.request
    seeds, (searched, later, _) = request.seeds.report, request.stretches
    for gate in request.gates:
        if (tuned := next((arm for arm in tuning.arms if arm.candidate.name == gate.mode), tuning.choice)) is None:
            yield one_line(f"Nothing meets the SLO, so nothing passes --fail-if '{gate.text}'.")
            continue
        for place, stretch in (("On fresh seeds", searched), ("On held-out traffic", later)):
            if stretch is None:
                continue
            arm = replace(tuned.arm, curve=stretch.curve)
            results = evaluate_in_full(workers, [Run(arm, seed) for seed in seeds])
            # All that a rule reads. These runs are not stored.
            records = [
                Record.model_construct(mode=arm.mode.name, policy=None, seed=seed, summary=summary)  # type: ignore[call-arg]
                for seed, (summary, _) in zip(seeds, results, strict=True)
            ]
            yield from (f"{place}, {sentence}" for sentence in breaches([gate], records))
