"""Asks on a terminal what an input leaves open, and runs the command again with the flags that answer it."""

import sys
from collections.abc import Callable, Sequence
from itertools import chain
from typing import TypeVar

from capsim.cli import output
from capsim.errors import InputError, OpenQuestion, Unanswered, shell_join
from capsim.inputs.pipes import keeping_pipes

_Result = TypeVar("_Result")
_Flags = dict[tuple[str, str], tuple[str, str]]
"""Each flag and its value, by what it sets."""


@keeping_pipes()
def answering(command: Callable[[list[str]], _Result], arguments: Sequence[str]) -> _Result:
    """A command reads its input before it does anything else, so nothing is done twice."""
    end = arguments.index("--") if "--" in arguments else len(arguments)
    accepted: _Flags = {}
    flags, last, is_own_value = accepted, None, False
    while True:
        try:
            result = command([*arguments[:end], *chain(*flags.values()), *arguments[end:]])
        except Unanswered as unanswered:
            if not (_has_a_terminal() and unanswered.questions) or str(unanswered) == str(last):
                raise
            accepted, last = flags, unanswered
        except InputError as error:
            if not (last and is_own_value):
                raise
            output.fail(str(error))
        else:
            if flags:
                output.say(f"Next time, add: {shell_join(chain(*flags.values()))}")
            return result
        output.say(last.opening)
        if not (words := _ask(last.questions[0], last.closing)):
            raise last
        is_own_value = all(words != answer.words for answer in last.questions[0].answers)
        pairs = zip(words[::2], words[1::2], strict=True)
        flags = accepted | {(flag, value.partition("=")[0] * (flag == "--set")): (flag, value) for flag, value in pairs}


def _has_a_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()


def _ask(question: OpenQuestion, remark: str) -> Sequence[str]:
    """The arguments that answer it. None for an empty line or the end of input, since no answer is a default."""
    lines = [*question.lines(), *["another value"] * bool(question.typed)]
    numbered = [f"  {number}) {line}" for number, line in enumerate(lines, 1)]
    output.say("\n".join(filter(None, [question.text, *numbered, remark])))
    listed = {", ".join(answer.settings.values()): answer for answer in question.answers}
    listed |= {str(number): answer for number, answer in enumerate(question.answers, 1)}
    while typed := _read(f"Type a number from 1 to {len(lines)}: "):
        is_another = typed == str(len(lines)) and bool(question.typed)
        if typed in listed and not is_another:
            return listed[typed].words
        if question.typed and (is_another or not typed.isdecimal()):
            value = _read("Value: ") if is_another else typed
            return [question.typed[0], question.typed[1] + value] if value else ()
    return ()


def _read(prompt: str) -> str:
    try:
        output.err.print(prompt, end="")
        return sys.stdin.readline().strip()
    except KeyboardInterrupt:
        sys.exit(130)
