"""Asks on a terminal what an input leaves open, and runs the command again with the flags that answer it."""

import shlex
import sys
from collections.abc import Callable, Sequence
from typing import TypeVar

from capsim.cli import output
from capsim.errors import OpenQuestion, Unanswered
from capsim.inputs.pipes import keeping_pipes

_Result = TypeVar("_Result")


def answering(command: Callable[[list[str]], _Result], arguments: Sequence[str]) -> _Result:
    """A command reads its input before it does anything else, so nothing is done twice."""
    end = arguments.index("--") if "--" in arguments else len(arguments)
    added: list[str] = []
    with keeping_pipes():
        while True:
            try:
                return command([*arguments[:end], *added, *arguments[end:]])
            except Unanswered as unanswered:
                if not (_has_a_terminal() and unanswered.questions):
                    raise
                if not added:
                    output.say(unanswered.opening)
                if not (words := _ask(unanswered.questions[0], unanswered.closing)):
                    raise
            added += words
            output.say(f"Next time, add: {shlex.join(added)}")


def _has_a_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()


def _ask(question: OpenQuestion, remark: str) -> Sequence[str]:
    """The arguments that answer it. None for an empty line or the end of input, since no answer is a default."""
    lines = [*question.lines(), *["another value"] * bool(question.typed)]
    numbered = [f"  {number}) {line}" for number, line in enumerate(lines, 1)]
    output.say("\n".join(filter(None, [question.text, *numbered, remark])))
    listed = {answer.words[-1].rpartition("=")[2]: answer for answer in question.answers}
    listed |= {str(number): answer for number, answer in enumerate(question.answers, 1)}
    while typed := _read(f"Choose 1 to {len(lines)}: "):
        if question.typed and typed == str(len(lines)):
            return [*question.typed[:-1], question.typed[-1] + value] if (value := _read("Value: ")) else ()
        if typed in listed:
            return listed[typed].words
        if question.typed and not typed.isdecimal():
            return [*question.typed[:-1], question.typed[-1] + typed]
    return ()


def _read(prompt: str) -> str:
    output.err.print(prompt, end="")
    return sys.stdin.readline().strip()
