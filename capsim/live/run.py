"""One arm of an experiment on a real cluster: settle, warm up, sample, and give the floor back."""

import random
import time
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from typing import NamedTuple, Protocol

from capsim.clients.kubernetes import Manifest
from capsim.control.queries import readable_window
from capsim.errors import CapsimError
from capsim.live import daemons
from capsim.live.claim import Claim
from capsim.live.deployment_watch import DeploymentHistory, DeploymentWatch
from capsim.live.host import HostCpu
from capsim.live.k6 import Delivery, Load, LoadInProgress, LoadRunner, Sample
from capsim.live.pod_watch import PodWatch, support_pods
from capsim.live.sampling import Reading, Sampler
from capsim.live.validity import Validity
from capsim.live.waiting import sleep_until
from capsim.progress import log
from capsim.records.histogram import LatencyHistogram
from capsim.records.rows import Row, offered_rates, row_ends
from capsim.records.summary import Outcome
from capsim.scenario.arms import Arm, Run
from capsim.scenario.model import Scenario
from capsim.services import hpa_marks


class Subject(Protocol):
    """The service under load: echo, or the user's own."""

    def settle(self, arm: Arm) -> None:
        """Bring it to where every arm starts."""

    def request(self, scenario: Scenario) -> dict[str, object]:
        """What k6 sends."""

    def start_hpa(self, scenario: Scenario, zero: float, phases: random.Random) -> Manifest | None:
        """Have the HPA running, in reactive mode, by time `zero`. Returns it as it was set for this arm."""

    def check_warm_up(self, samples: list[Sample]) -> None:
        """Raise if the warm-up shows that the run would be in vain."""

    def measure(self, pods: set[str], began: float, zero: float) -> dict[str, float]:
        """For the record's `measurements`, and its `cpu_per_request`."""


class Rig(NamedTuple):
    """What all runs of an experiment share."""

    claim: Claim
    subject: Subject
    runner: LoadRunner
    image: str
    is_on_this_host: bool


class LiveRun:
    def __init__(self, rig: Rig, run: Run) -> None:
        arm, self._seed = run
        self._rig, self._target, self._arm, self._mode = rig, rig.claim.target, arm, arm.mode
        self._validity = Validity(arm)
        self._delivery: Delivery | None = None
        self._replaced: list[str] = []
        self._outcome: Callable[[], Outcome] = lambda: Outcome(
            LatencyHistogram(arm.scenario.workload.timeout), [], None
        )

    def rows(self) -> Generator[Row, None, None]:
        rig, target, scenario, curve = self._rig, self._target, self._arm.scenario, self._arm.curve
        rig.claim.check()
        with ExitStack() as cleanup:
            cleanup.callback(self._give_floor_back)
            pods, began = PodWatch(target), time.time()
            cleanup.callback(pods.stop)
            daemons.deploy_scaler(target, rig.image, scenario, self._mode.policy)
            rig.subject.settle(self._arm)
            deployment = DeploymentWatch(target)
            cleanup.callback(deployment.stop)
            log.info(f"Warming up for {scenario.load.warmup:g} s at {curve.opening_rps:.3g} req/s.")
            sent = curve.with_warmup(scenario.load.warmup)
            load = Load(sent, rig.subject.request(scenario), scenario.workload.timeout, self._seed)
            progress = cleanup.enter_context(rig.runner.send(load))
            zero = progress.started + scenario.load.warmup
            self._start_controllers(progress.started, zero)
            support = support_pods(target)
            early = progress.take_samples()
            rig.subject.check_warm_up(early)
            threads = cleanup.enter_context(ThreadPoolExecutor(len(Reading._fields)))
            sampler, host = Sampler(target, scenario, pods, zero, threads), HostCpu(rig.is_on_this_host)
            self._outcome = lambda: self._account(sampler, pods, deployment.history, host, began, zero)
            yield from self._sample(sampler, pods, host, progress, zero, early)
            with suppress(CapsimError):
                now = support_pods(target)
                self._replaced = [part for part, lives in support.items() if now.get(part) != lives]

    def outcome(self) -> Outcome:
        return self._outcome()

    def _start_controllers(self, load_started: float, zero: float) -> None:
        """Timer phases come from the seed, so that both arms get the same luck and none is aligned with the load."""
        target, scenario, phases = self._target, self._arm.scenario, random.Random(self._seed)
        policy = scenario.policy(self._mode.policy)
        window = readable_window(max(policy.rate_windows), scenario.cluster.scrape_interval)
        predictor = daemons.predictor_objects(
            target,
            self._rig.image,
            scenario,
            self._mode.policy,
            self._arm.briefing(self._seed),
            observe_from=load_started + window + phases.uniform(0, policy.interval),
            clock_offset=self._arm.curve.epoch - zero,
        )
        daemons.deploy(target, predictor)
        self._validity.planned_hpa = self._rig.subject.start_hpa(scenario, zero, phases)
        if time.time() > zero + 1:
            raise CapsimError("The predictor was not ready by the end of the warm-up. Raise load.warmup.")
        sleep_until(zero)
        self._rig.claim.check()
        if self._mode.acts:
            self._set_mode("predictive")

    def _sample(
        self, sampler: Sampler, pods: PodWatch, host: HostCpu, load: LoadInProgress, zero: float, waiting: list[Sample]
    ) -> Generator[Row, None, None]:
        curve = self._arm.curve
        for end, offered in zip(row_ends(curve.duration).tolist(), offered_rates(curve).tolist(), strict=True):
            sleep_until(zero + end)
            self._rig.claim.check()
            load.check_running(time.time())
            is_saturated, reading = host.close_row(), sampler.read(end)
            self._validity.see(end, reading, pods.timings(zero), {*pods.nodes, load.node or ""}, is_saturated)
            sleep_until(zero + end + self._rig.runner.lag)
            if is_last := end == curve.duration:
                load.wait_for_end()
            waiting = [sample for sample in waiting + load.take_samples() if sample.began >= zero]
            ended = [sample for sample in waiting if is_last or sample.began + sample.latency <= zero + end]
            waiting = [sample for sample in waiting if sample.began + sample.latency > zero + end]
            self._delivery = load.delivery() if is_last else None
            yield sampler.row(end, offered, reading, ended)

    def _account(
        self, sampler: Sampler, pods: PodWatch, history: DeploymentHistory, host: HostCpu, began: float, zero: float
    ) -> Outcome:
        timings = [pod for pod in pods.timings(zero) if pod.gone is None or pod.gone > 0]
        names, measurements = {pod.name for pod in timings}, host.shares()
        with suppress(CapsimError):
            measurements |= self._rig.subject.measure(names, began, zero)
        start, end = -self._arm.scenario.load.warmup, self._arm.curve.duration
        disturbed = pods.disturbed(zero + start)
        left = [pod for pod in pods.timings(zero) if pod.left is not None and start < pod.left <= end]
        problems = [
            *self._validity.problems(self._delivery, timings, disturbed, self._replaced),
            *history.faults(self._validity.autoscalers, [pod for pod in left if pod.name not in disturbed], zero),
        ]
        cpu_per_request = measurements.pop("cpu_per_request", None)
        return Outcome(sampler.latencies, timings, cpu_per_request, measurements, tuple(problems))

    def _set_mode(self, mode: hpa_marks.ScalerMode) -> None:
        """Unlike a user's switch, this takes nothing back from another writer."""
        self._target.kube.update(
            self._target.hpa, lambda hpa: {} if hpa_marks.other_writer(hpa) else hpa_marks.switching(hpa, mode)
        )

    def _give_floor_back(self) -> None:
        with suppress(CapsimError):  # the claim's undo tries again, and reports
            self._rig.claim.check()
            self._set_mode("reactive")
