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
    listed = {str(number): answer for number, answer in enumerate(question.answers, 1)}
    lines = (f"  {number}) {line}" for number, line in zip(listed, question.lines(), strict=True))
    output.say("\n".join(filter(None, [question.text, *lines, remark])))
    values = {answer.words[-1].rpartition("=")[2]: answer for answer in question.answers}
    while True:
        output.err.print(f"Choose 1 to {len(listed)}{', or type your own value' if question.typed else ''}: ", end="")
        if not (typed := sys.stdin.readline().strip()):
            return ()
        if answer := listed.get(typed) or values.get(typed):
            return answer.words
        if question.typed and not typed.isdecimal():
            return [*question.typed[:-1], question.typed[-1] + typed]
