"""One service, from its history to its finding: fit it, replay it, and only if that matches, tune it."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from capsim.control.registry import REACTIVE
from capsim.errors import InputError
from capsim.experiment.collapse import DOWN_WINDOW
from capsim.experiment.fidelity.cpu_fit import UnrelatedCpuError
from capsim.experiment.fidelity.service import Described, NoRequestError, describe_service, fit_service, history_path
from capsim.experiment.scan import evidence, sentences
from capsim.experiment.scan.advice import NEXT_TO_NONE, Brief, as_it_is, changed, tune
from capsim.experiment.scan.assumptions import (
    guesses,
    has_proven_metric,
    miss_latency,
    rate_triggers,
    scales_on_a_queue,
)
from capsim.experiment.scan.coverage import check_coverage
from capsim.experiment.scan.findings import Finding, Risk, Status
from capsim.experiment.scan.handover import ADVICE_FILES, SCENARIO, write_advice, write_scenario
from capsim.experiment.scan.replay import replay
from capsim.experiment.scan.risks import faults, has_risks_in_metrics, has_scaled, risks_in_metrics, risks_in_replicas
from capsim.experiment.scan.runs import around_the_peak, stretch
from capsim.experiment.scan.space import Leeway
from capsim.experiment.scan.targets import Target
from capsim.experiment.scan.what_ran import differences
from capsim.experiment.tuning.choosing import MATERIAL_SAVING
from capsim.experiment.tuning.days import SLOWER
from capsim.experiment.workers import Workers, open_workers
from capsim.inputs.history import ServiceHistory
from capsim.inputs.layers import load_scenario
from capsim.inputs.loads import load_curve
from capsim.records.cost import a_month, price_of_replicas
from capsim.scenario.arms import Arm
from capsim.sim.backend import prepare_arm
from capsim.units import format_duration

_FITTED = 2 / 3
_WITH_ROOM = 0.8
"""The share of an SLO's misses that advice may use."""
_CALM_WINDOW = 300
_ABOVE_THE_PEAK = 1.25


def examine(
    finding: Finding, target: Target, history: ServiceHistory, period: tuple[float, float], folder: Path
) -> Finding:
    """Fills `finding` in, as far as it gets."""
    for name in ADVICE_FILES:  # an earlier attempt's
        (folder / name).unlink(missing_ok=True)
    try:
        with open_workers(1) as workers:
            _Examination(workers, finding, target, history, folder).run(period)
    except UnrelatedCpuError:
        finding.status, finding.reason = "mismatch", sentences.UNRELATED_CPU
    except NoRequestError as error:
        if has_scaled(history.usage):  # so the request is there, and was not recorded
            finding.reason = sentences.why_skipped(error, target)
        else:
            finding.reason = sentences.no_request(error)
            finding.risks.append(Risk(kind="cannot_scale", evidence=finding.reason))
    except InputError as error:
        finding.reason = sentences.why_skipped(error, target)
    except (ArithmeticError, LookupError, ValueError) as error:  # odd data must not cost it the risks that were found
        finding.reason, finding.was_read = sentences.own_fault(error), False
    return finding


class _Examination:
    def __init__(self, workers: Workers, finding: Finding, target: Target, history: ServiceHistory, folder: Path):
        self._workers, self._finding, self._target = workers, finding, target
        self._history, self._folder = history, folder
        times = history.usage.times
        self._cut = float(times[int(len(times) * _FITTED)])
        self._has_slo = any(key == "slo" or key.startswith("slo.p") for key in target.changes)

    def run(self, period: tuple[float, float]) -> None:
        finding, history, usage = self._finding, self._history, self._history.usage
        finding.measured, finding.chart = evidence.read(history), evidence.chart(usage)
        finding.risks += risks_in_replicas(usage, self._target)
        finding.are_risks_known = not has_risks_in_metrics(self._target)
        described = self._described()
        pods = float(np.nanmean(usage.ready_replicas))
        finding.cost_a_month = a_month(price_of_replicas(described.scenario, pods), 1)
        finding.risks += risks_in_metrics(usage, described.scenario)
        finding.are_risks_known = True
        finding.notes = [*history.notes, *described.notes, *sentences.on_guesses(described.assumed)]
        if fault := next(faults(self._target), None):
            finding.reason = f"{fault} Any advice would rely on its autoscaler, so fix that first."
            return
        if scales_on_a_queue(described.scenario):
            finding.reason = sentences.ON_A_QUEUE
            return
        if not history.queries.rate:
            finding.reason = sentences.from_cpu_alone(usage, described.scenario, self._target)
            return
        self._caveats = check_coverage(usage, period, self._cut)
        described.scenario.service.new_autoscaler().check()

        calibration = fit_service(history.until(self._cut), described)
        if not self._has_slo:
            calibration.data["slo"] = {"p95": format_duration(miss_latency(calibration.scenario, history.latency))}
        self._calibration = calibration
        finding.measured = evidence.fitted(finding.measured, calibration)
        finding.notes += calibration.remarks
        path = write_scenario(calibration, usage, self._folder)
        finding.files = [str(path), str(history_path(path))]
        # From the file, so that it is what `capsim run` will simulate.
        scenario = load_scenario(path, ["cluster.initial_replicas=null"])
        arm = prepare_arm(Arm(REACTIVE, scenario, load_curve(scenario)))

        replayed = replay(self._workers, history, calibration, arm, self._cut)
        finding.replay = replayed.comparisons
        finding.chart = evidence.chart(usage, self._cut, replayed=replayed.ready_replicas)
        if cause := next(differences(history, described.scenario), replayed.cause):
            finding.status, finding.reason = "mismatch", cause
        elif self._has_slo and replayed.unexplained >= scenario.slo.allowed_misses:
            finding.status, finding.reason = "mismatch", sentences.slo_spent_elsewhere(replayed.unexplained)
        elif calibration.fit.is_vague:
            finding.reason = sentences.too_vague(calibration.fit)
        else:
            self._advise(arm, replayed.unexplained, replayed.ready_replicas)
            finding.reason = " ".join([finding.reason, *sentences.on_unexplained(replayed.unexplained), *self._caveats])

    def _described(self) -> Described:
        history, target = self._history, self._target

        def describe(guessed: dict[str, Any]) -> Described:
            changes = {**guessed, **rate_triggers(target), "load.gaps": "bridge", **target.changes}
            found = describe_service(history, self._folder / SCENARIO, target.objects, changes)
            return found._replace(assumed=[*found.assumed, *(f"{key}={one}" for key, one in guessed.items())])

        plain = describe({})
        guessed = guesses(history, target.changes, plain.scenario.workload.startup)
        return describe(guessed) if guessed else plain

    def _advise(self, arm: Arm, unexplained: float, replayed: Any) -> None:
        finding, workers, usage = self._finding, self._workers, self._history.usage
        today = workers.drive(as_it_is(workers, arm))
        brief = self._brief(arm, today.worst_misses.mean, unexplained)
        tuned = workers.drive(tune(workers, arm, self._cut - arm.curve.epoch, brief))
        saving = 1 - tuned.result.cost / today.cost if tuned and today.cost else 0
        if not (tuned and tuned.changes and (tuned.is_needed or saving >= MATERIAL_SAVING)):
            self._conclude("skipped" if brief.must_meet else "fine", arm, today.worst_misses.mean)
            meets_it = today.worst_misses.mean + unexplained <= arm.scenario.slo.allowed_misses
            finding.reason = sentences.no_advice(finding, brief.must_meet, self._has_slo, meets_it)
            finding.saving = finding.saving_a_month = None if brief.must_meet else 0.0
            return
        advised = changed(arm, tuned.changes)
        ready = stretch(advised).ready_at(usage.times - arm.curve.epoch)
        peak = around_the_peak(arm.curve)
        before, after = (stretch(one, peak, simulated=True).latencies().quantile(0.95) for one in (arm, advised))
        figures = {"ready_replicas": ready.mean(), "slo_miss_ratio": tuned.result.worst_misses.mean}
        figures["slo_miss_ratio_if_slower"] = workers.drive(as_it_is(workers, SLOWER.of(advised))).worst_misses.mean
        write_scenario(self._calibration, usage, self._folder, tuned.changes)
        advice, files = write_advice(
            self._target, arm, advised, self._folder, **figures, p95_today_s=before, p95_s=after
        )
        self._conclude("advice", arm, today.worst_misses.mean)
        finding.advice, finding.files = advice, [*finding.files, *map(str, files)]
        finding.saving, finding.saving_a_month = saving, saving * (finding.cost_a_month or 0)
        finding.reason = sentences.on_advice(finding, advice, self._target)
        finding.chart = evidence.chart(usage, self._cut, replayed=replayed, advised=ready)

    def _conclude(self, status: Status, arm: Arm, today: float) -> None:
        """Today's misses are set only with the status: a service that is skipped with them fails its SLO."""
        finding = self._finding
        finding.status, finding.miss_latency_s, finding.slo_miss_ratio_today = status, arm.scenario.slo.latency, today

    def _brief(self, arm: Arm, today: float, unexplained: float) -> Brief:
        scenario, usage, own = arm.scenario, self._history.usage, self._target.autoscaler
        spec, section = scenario.autoscaler, scenario.autoscaler_section
        risks = {risk.kind for risk in self._finding.risks}
        room = _WITH_ROOM * (scenario.slo.allowed_misses - unexplained)
        # With no histogram, misses that rest on a guess are no ground for more pods.
        is_known = bool(self._calibration.latency) or today > 0.5
        must_meet = is_known and room > 0 and today + unexplained > scenario.slo.allowed_misses
        allowed = max(NEXT_TO_NONE, room if self._has_slo or must_meet else 0)

        is_proven = has_proven_metric(scenario, usage)
        unbounded = changed(arm, {f"{section}.{spec.floor_key}": 1, f"{section}.{spec.ceiling_key}": 10_000})
        at_peak = unbounded.scenario.service.new_autoscaler().opening_replicas(_ABOVE_THE_PEAK * arm.curve.peak_rps)
        least = max(self._target.least_floor(), 0 if is_proven else 2 * at_peak)
        leeway = Leeway(least, own.get("apiVersion") != "autoscaling/v1" or own.is_from_cluster, 0, is_proven)

        given: dict[str, Any] = {}
        if must_meet:
            busy = math.ceil(2 * arm.curve.peak_rps / scenario.workload.capacity)
            if (most := min(at_peak, busy) if at_peak > 1 else busy) > spec.max_replicas:
                given[f"{section}.{spec.ceiling_key}"] = most
        if "flapping" in risks and leeway.has_behavior:
            leeway, behavior = leeway._replace(least_window=_CALM_WINDOW), scenario.on_hpa().hpa.behavior
            window = behavior.scale_down.stabilization_window_seconds if behavior and behavior.scale_down else None
            if window is not None and window < _CALM_WINDOW:
                within = "advanced.horizontalPodAutoscalerConfig." * bool(scenario.keda)
                given[f"{section}.{within}behavior.{DOWN_WINDOW}"] = _CALM_WINDOW
        startup = self._calibration.startup
        return Brief(allowed, must_meet, leeway, given, startup.p90 if startup else 0, "cannot_scale" in risks)
