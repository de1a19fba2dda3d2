"""All that the tests know about particular commands. Each key is a regular expression, searched for in a command."""

import re

# A code span that starts with one of these is taken for a command, and a block may call no other.
PROGRAMS = {"capsim", "./bin/capsim", "cd", "dask", "echo", "head", "helm", "kubectl", "make", "python", "pytest"}

NOT_RUN = {
    r"^(pip|pipx|uv tool) install ": "Needs a package index. tests/live/test_long.py installs the wheel, and from Git.",
    r"^(make (test|lint|docs)|pytest\b|\.ci/run)": "These are the tests and checks themselves.",
    r"^make bench": "Together they take hours. tests/test_benchmarks.py runs their parts.",
    r"^make paper$": "Takes many minutes. It runs on less input where the docs give it POLICIES.",
    r"^capsim scan .*--context": "tests/live/test_scan.py scans a cluster.",
    r"^helm (upgrade|uninstall)": "Takes minutes on a cluster. tests/live/chart runs the chart.",
    r"offline-kind/build\.sh|^export .*capsim-(rig|offline)": "tests/live/images.py does so, where it has to.",
}

# These parse, but prose uses them as names: alone they have nothing to work on.
ONLY_NAMES = (
    r"^(capsim (calibrate|observed|scan|deploy --values)|kubectl (apply|port-forward|describe hpa)|helm template)$"
)

# Which cluster a command needs. The first that matches counts.
CLUSTERS = {
    r"--context|--registry|\bkubectl ": "another",
    r"capsim deploy .*--(render|values|scaled-object)": None,
    r"capsim (deploy )?maint|--workers": "with workers",
    r"--backend[ =]cluster|capsim (cluster|deploy|undeploy|mode|doctor|image)\b|^make (cluster|deploy|mode)-": "own",
}

# Appended to a command that would take over a few seconds. The first that matches counts.
SHRINK = {
    # With scrapes 15 s apart, adaptive needs the whole of the usual warm-up before its first answer.
    r"capsim run checkout\.yaml .*adaptive.*--context": "--set load.duration=30s --set load.peak_rps=10",
    r"capsim run .*(--backend[ =]cluster|--context)": (
        "--repeats 1 --set load.warmup=30s --set load.duration=10s --set load.peak_rps=10"
    ),
    r"^make run$": "ARGS='--repeats 1 --set load.duration=1m'",
    r"^make paper ": "POLICIES=spare:Spare ARGS='--repeats 1 --set load.duration=3m --set load.peak_rps=20'",
    r"capsim tune node-wait": "--budget 4 --repeats 2 --set load.duration=2m",
    r"capsim tune ": "--budget 4 --repeats 2 --set load.duration=10m",
    r"capsim (run .*--equal-cost|sweep )": "--repeats 1 --set load.duration=2m",
    r"capsim run ": "--repeats 2",
    r"capsim scan --example": "-n payments",
    r"capsim observed ": "--repeats 1",
    r"capsim validate ": "--repeats 3",
    r"capsim gym bench": "--job-sets 2",
}

# These run beside the rest of their block. What is appended keeps them on loopback, and on a port of the test's.
SERVERS = {
    r"^dask scheduler": "--host 127.0.0.1 --port {dask_port} --dashboard-address 127.0.0.1:0",
    r"^dask worker": "--host 127.0.0.1 --dashboard-address 127.0.0.1:0",
}

# What a command must write, besides the files that it names or says that it wrote.
LEAVES = {
    r"^make run|capsim (run|sweep|schedule) (?!.*--out)": "reports/*.csv",
    r"^make paper": "reports/paper/table.tex",
    r"--install-completion": ".bash_completions/capsim.sh",
}

# Exit codes other than 0 that the docs allow.
EXITS = {r"--fail-if": 3}


def look_up(table, command):
    return next((value for pattern, value in table.items() if re.search(pattern, command)), None)
