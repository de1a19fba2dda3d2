"""A reader's terminal: bash, in a copy of the checkout in which capsim is installed."""

import os
import pty
import re
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from tests.docs import rules, stand_ins
from tests.docs.pages import ROOT
from tests.docs.parsing import calls
from tests.docs.rules import look_up

_COPIED = ("benchmarks", "docs", "examples", "reports/examples", "tests")
_OF_THE_OUTER_MAKE = ("MAKEFLAGS", "MAKELEVEL", "MAKEOVERRIDES", "MFLAGS", "ARGS", "PYTHON", "SCENARIO", "VENV")
_HINT = "If it needs a file, add one to tests/docs/stand_ins.py. For anything else, see tests/docs/rules.py."


class Shell(ExitStack):
    def __init__(self, folder, replacements=(), **variables):
        """`replacements` are regular expressions, each with what a command gets in its place."""
        super().__init__()
        self.folder, self._replacements = folder / "checkout", dict(replacements)
        self._exports, self._directory = folder / "exports", folder / "directory"
        for name in _COPIED:
            shutil.copytree(ROOT / name, self.folder / name, ignore=shutil.ignore_patterns("__pycache__"))
        for name in ("Makefile", "pyproject.toml"):
            shutil.copy2(ROOT / name, self.folder)
        self._bin = self.folder / ".venv/bin"
        self._bin.mkdir(parents=True)
        python = shlex.quote(sys.executable)
        self.install("python", f'exec {python} "$@"')
        for name in ("capsim", "dask", "ruff"):  # -P leaves the working directory off the path, as a script does
            self.install(name, f'exec {python} -P -m {name} "$@"')
        for stamp in (".made", ".installed", ".dev-installed"):  # so that make installs nothing
            (self._bin.parent / stamp).touch()
        inherited = {name: value for name, value in os.environ.items() if name not in _OF_THE_OUTER_MAKE}
        own = {"PATH": f"{self._bin}{os.pathsep}{os.environ['PATH']}", "COLUMNS": "120", "PIP_DRY_RUN": "1"}
        self._variables = inherited | own | variables
        self._exports.touch()

    def install(self, name, script):
        (self._bin / name).write_text(f"#!/bin/sh\n{script}\n")
        (self._bin / name).chmod(0o755)

    def follow(self, example, excused=lambda result: False):
        """Runs each command, and checks how it ends, what it prints and what it leaves."""
        for command in example.commands:
            text = self.adapted(command.text)
            if absent := [name for name, *_ in calls(text) if name in ("helm", "kubectl") and not shutil.which(name)]:
                pytest.skip(f"needs {absent[0]} on PATH")
            if look_up(rules.SERVERS, command.text):
                self._start(text, subprocess.DEVNULL)
                continue
            stand_ins.provide(text, self.folder)
            folder, before = self.folder, _files(self.folder)
            result = self.run(text)
            told = f"{example.source}: {text}\n{result.stdout}{result.stderr}\n"
            assert result.returncode in (0, look_up(rules.EXITS, text)) or excused(result), told + _HINT
            assert "Traceback" not in result.stderr, told
            if command.output:
                assert _lines(result.stdout) == _lines(command.output), f"{example.source} shows other output"
            written = {path for path, _ in _files(folder) - before}
            for pattern in _promised(text, result.stdout):
                assert written & set(folder.glob(pattern)), f"{told}It did not write {pattern}."

    def adapted(self, text):
        added = look_up(rules.SHRINK, text) or look_up(rules.SERVERS, text) or ""
        text = f"{text} {added}".strip()
        for pattern, replacement in self._replacements.items():
            text = re.sub(pattern, replacement, text)
        return text

    def run(self, text):
        """The working directory and exported variables last until the next command."""
        exports, directory = shlex.quote(str(self._exports)), shlex.quote(str(self._directory))
        process = self._start(f"{text}\nstatus=$?; export -p >{exports}; pwd >{directory}; exit $status")
        stdout, stderr = process.communicate(timeout=1500)
        self.folder = Path(self._directory.read_text().strip())
        return subprocess.CompletedProcess(text, process.returncode, stdout, stderr)

    def _start(self, text, output=subprocess.PIPE):
        keyboard, terminal = pty.openpty()
        self.callback(os.close, keyboard)
        self.callback(os.close, terminal)
        os.write(keyboard, b"y\n")  # capsim asks before it touches a cluster that it did not create
        process = subprocess.Popen(
            ["bash", "-c", f"source {shlex.quote(str(self._exports))}\n{text}"],
            cwd=self.folder,
            env=self._variables,
            stdin=terminal,
            stdout=output,
            stderr=output,
            text=True,
            start_new_session=True,
        )
        self.callback(_stop, process)
        return process


def _stop(process):
    if process.poll() is None:
        os.killpg(process.pid, signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            process.communicate(timeout=120)


def _files(folder):
    found = ((path, path.stat()) for path in folder.rglob("*") if path.is_file())
    return {(path, status.st_mtime_ns) for path, status in found if status.st_size}


def _lines(text):
    return [line.rstrip() for line in text.strip().splitlines()]


def _promised(text, stdout):
    """The files that a command is to write, as glob patterns."""
    yield from re.findall(r" (?:-o|--output|--figure|>) (\S+\.\w+)", text)
    yield from (f"{folder}/*.csv" for folder in re.findall(r" --out (\S+)", text))
    yield from re.findall(r"^Wrote ([\w./-]+\.\w+)", stdout, re.MULTILINE)
    yield from filter(None, [look_up(rules.LEAVES, text)])
