"""Runs k6 on this host, or as a Job in the cluster, since a port-forward would send all the load to one pod."""

import math
import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from capsim.clients.kubernetes import Manifest, Ref
from capsim.errors import CapsimError
from capsim.live import manifests
from capsim.live.k6 import K6Load, LoadInProgress, k6_arguments
from capsim.live.manifests import remove
from capsim.live.target import Target
from capsim.live.waiting import check_pod_can_start, check_pods_can_be_created, wait_until

_GRACE = 30
"""The Job's deadline is kept this many seconds ahead, so that Kubernetes ends the load of a killed capsim."""
_RENEWAL = 5
_FIX = "Check the Job's pod for a lack of memory or an eviction, then run again."


class HostK6:
    lag = 0.25

    @contextmanager
    def send(self, load: K6Load) -> Iterator[LoadInProgress]:
        progress = LoadInProgress(load, "Check `capsim doctor` and this machine's free memory, then run again.")
        with tempfile.TemporaryDirectory() as folder:
            for name, text in load.files.items():
                Path(folder, name).write_text(text, encoding="utf-8")
            # If capsim is killed, k6's next line hits a closed pipe and ends it too.
            with subprocess.Popen(
                ["k6", *k6_arguments(folder)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                errors="replace",
                env=_without_k6_settings() | {"REQUEST": load.request},
                start_new_session=True,  # Ctrl-C is capsim's to handle
            ) as process:
                reader = threading.Thread(target=_read, args=(process.stdout, progress), daemon=True)
                reader.start()
                try:
                    progress.wait_for_start()
                    yield progress
                finally:
                    process.kill()
                    reader.join()


def _read(lines: Iterable[str], progress: LoadInProgress) -> None:
    try:
        for line in lines:
            if line.endswith("\n"):
                progress.read(line)
    finally:
        progress.close()


def _without_k6_settings() -> dict[str, str]:
    """K6_* variables would override the scenario, and a proxy would sit in the measured path."""
    return {name: value for name, value in os.environ.items() if not name.upper().startswith(("K6_", "HTTP_PROXY"))}


class JobK6:
    lag = 1.25  # the kubelet looks at a log about once a second

    def __init__(self, target: Target) -> None:
        self._target = target
        self._job = Ref("batch/v1", "Job", target.namespace, target.name_of("k6"))

    @contextmanager
    def send(self, load: K6Load) -> Iterator[LoadInProgress]:
        progress, stopped, names = LoadInProgress(load, _FIX), threading.Event(), {self._target.name_of("k6")}
        remove(self._target, names)
        try:
            manifests.apply(self._target, self._objects(load))
            threading.Thread(target=self._keep_alive, args=(stopped,), daemon=True).start()
            pod = self._started_pod()
            progress.node = pod["spec"]["nodeName"]
            log = self._target.pods._replace(name=pod["metadata"]["name"])
            threading.Thread(target=self._follow, args=(log, progress, stopped), daemon=True).start()
            progress.wait_for_start()
            yield progress
        finally:
            stopped.set()
            with suppress(CapsimError):  # its deadline is near
                self._target.kube.delete(self._job)

    def _objects(self, load: K6Load) -> list[Manifest]:
        millicores, mebibytes = 50 + math.ceil(load.peak_rps * load.most_attempts), 64 + load.virtual_users // 2
        config, job = manifests.render(
            self._target,
            "k6",
            request=load.request,
            arguments=k6_arguments("/load"),
            requests={"cpu": f"{millicores}m", "memory": f"{mebibytes}Mi"},
            deadline=_GRACE,
        )
        config["data"] |= load.files
        variables = job["spec"]["template"]["spec"]["containers"][0]["env"]
        for index, source in enumerate(self._target.live.secret_headers.values() if self._target.live else ()):
            name, key = source.split("/")
            variables.append({"name": f"SECRET_{index}", "valueFrom": {"secretKeyRef": {"name": name, "key": key}}})
        return [config, job]

    def _keep_alive(self, stopped: threading.Event) -> None:
        began = time.time()
        while not stopped.wait(_RENEWAL):
            with suppress(CapsimError):
                deadline = math.ceil(time.time() - began) + _GRACE
                self._target.kube.patch(self._job, {"spec": {"activeDeadlineSeconds": deadline}})

    def _started_pod(self) -> Manifest:
        kube, began = self._target.kube, time.monotonic()
        pods: list[Manifest] = []

        def has_started() -> bool:
            pods[:] = kube.items(self._target.pods, labelSelector=f"app={self._job.name}")
            if not pods:
                check_pods_can_be_created(kube, self._job, time.monotonic() - began)
                return False
            check_pod_can_start(kube, pods[0], time.monotonic() - began)
            return bool(pods[0]["status"]["phase"] != "Pending")

        wait_until(has_started, 600, f"The Job {self._job.name} did not start. Look at its pod's events.")
        return pods[0]

    def _follow(self, pod: Ref, progress: LoadInProgress, stopped: threading.Event) -> None:
        """A stream breaks, or times out in a quiet stretch. It is opened again with some overlap."""
        kube, heard, is_over = self._target.kube, time.time() - 600, False
        try:
            while not (stopped.is_set() or progress.has_summary or is_over):
                with suppress(CapsimError):
                    is_over = (kube.get(pod) or {}).get("status", {}).get("phase") != "Running"
                    since = math.ceil(time.time() - heard) + 5
                    for line in kube.lines(f"{pod.path}/log", 30, container="k6", follow="true", sinceSeconds=since):
                        progress.read(line)
                        heard = time.time()
                        if progress.has_summary or stopped.is_set():
                            return
                stopped.wait(0.5)
        finally:
            progress.close()
