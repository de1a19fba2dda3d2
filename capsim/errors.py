"""Failures that a user can act on. Each message names the cause and the fix; the CLI prints it with no traceback."""

import re
import shlex
import sys
import traceback
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

_OURS = f"{Path(__file__).parent}/"


class CapsimError(Exception):
    """Something that capsim depends on failed."""

    exit_code = 1


class InputError(CapsimError):
    """A file, flag or setting is wrong."""

    exit_code = 2


class Answer(NamedTuple):
    settings: Mapping[str, str]
    words: Sequence[str]
    """The same as arguments: a flag and its value for each."""
    meaning: str

    @property
    def flags(self) -> str:
        return shell_join(self.words)


class OpenQuestion(NamedTuple):
    text: str
    answers: Sequence[Answer]
    typed: Sequence[str] | None = None
    """Arguments that an answer of the user's own completes, where the list holds only examples."""

    def lines(self) -> list[str]:
        width = min(max((len(answer.flags) for answer in self.answers), default=0), 40)
        return [f"{answer.flags:<{width}}  {answer.meaning}".rstrip() for answer in self.answers]


class Unanswered(InputError):
    """An input does not state all that is needed. On a terminal the CLI asks; elsewhere it prints this."""

    def __init__(self, opening: str, questions: Sequence[OpenQuestion] = (), closing: str = "") -> None:
        parts = ["\n  ".join([question.text, *question.lines()]) for question in questions]
        super().__init__("\n".join(filter(None, [opening, *parts, closing])))
        self.opening, self.questions, self.closing = opening, questions, closing


class CapsimWarning(UserWarning):
    """A result may mislead. The CLI prints these after `warning:`."""


@contextmanager
def blaming(culprit: str) -> Iterator[None]:
    """Turns whatever a user's own code raises into a message that says where, and sends its prints to stderr."""
    try:
        with redirect_stdout(sys.stderr):  # a stray print would spoil --json
            yield
    except CapsimError:
        raise
    except (Exception, SystemExit) as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(_OURS)]
        # The first is the user's, and the last may be deep in a library.
        theirs = [frame for frame in frames if Path(frame.filename).parent == Path(frames[0].filename).parent]
        place = f"at {theirs[-1].filename}, line {theirs[-1].lineno}" if theirs else "to match its base class"
        raise CapsimError(f"{culprit} raised {type(error).__name__}: {error!s:.300}. Fix it {place}.") from error


def root_cause(error: BaseException) -> str:
    """The words of the failure that a library's own errors wrap, such as "Connection refused"."""
    while not isinstance(error, OSError) or not error.strerror:
        if (inner := error.__cause__ or error.__context__) is None:
            break
        error = inner
    words = getattr(error, "strerror", None) or str(error) or type(error).__name__
    return re.sub(r" \(_ssl\.c:\d+\)", "", words)[:300]


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence offering the nearest of `choices`, or all of them when none is near."""
    known = list(choices)
    nearest = get_close_matches(word, known, n=1)
    return f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(known)}."


def shell_join(words: Iterable[str]) -> str:
    """As a shell would take them, with nothing that a terminal would act on."""

    def escaped(word: str) -> str:
        octets = word.encode(errors="backslashreplace")
        return "".join(
            chr(code) if 32 <= code < 127 and chr(code) not in "'\\" else f"\\x{code:02x}" for code in octets
        )

    return " ".join(shlex.quote(word) if word.isprintable() else f"$'{escaped(word)}'" for word in words)


def first_few(names: Sequence[str], most: int) -> str:
    """A list that cannot flood a message."""
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
