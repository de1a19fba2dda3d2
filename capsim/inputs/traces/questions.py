"""What a file leaves open. A reader raises a `Question`, and `settled` finds the others and what each answer means."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from capsim.errors import Answer, InputError, OpenQuestion, Unanswered
from capsim.inputs.traces.trace import Trace
from capsim.inputs.traces.wording import counted, spoken_duration, spoken_rate
from capsim.scenario.load import TraceOptions

FIRST_PART = "The figures are of the file's first part."
"""A trial notes this when it stops early, after which its failure says nothing of the whole file."""
_Changes = Mapping[str, str]


class Question(InputError):
    def __init__(self, text: str, choices: Sequence[tuple[_Changes, str]], typed_key: str | None = None) -> None:
        """Each choice is the options that it sets, and what that says. `typed_key` takes other values too."""
        super().__init__(text)
        self.choices, self.typed_key = choices, typed_key


def answers(key: str, **meanings: str) -> list[tuple[_Changes, str]]:
    return [({key: value}, meaning) for value, meaning in meanings.items()]


@dataclass(frozen=True)
class TraceReading:
    options: TraceOptions
    in_scenario: bool = False
    """Whether options arrive as `--set load.KEY=VALUE` and not as flags of their own."""
    keeps_stamps: bool = False
    """Whether a request log's times are wanted, beside its bins."""
    is_trial: bool = False
    notes: list[str] = field(default_factory=list)

    def note(self, sentence: str) -> None:
        if sentence not in self.notes:
            self.notes.append(sentence)

    def given(self, **options: Any) -> Self:
        """As if the user had typed these. Notes still go to the same place."""
        parsed = TraceOptions.parse(options, "The answer")
        return replace(self, options=self.options.changed(**{key: getattr(parsed, key) for key in options}))

    def words(self, key: str, value: str) -> list[str]:
        return ["--set", f"load.{key}={value}"] if self.in_scenario else [f"--{key.replace('_', '-')}", value]

    def flag(self, key: str, value: str) -> str:
        """What the user types to set an option."""
        return " ".join(self.words(key, shlex.quote(value) if value.isprintable() and len(value) < 300 else "NAME"))


def settled(read: Callable[[TraceReading], Trace], reading: TraceReading, source: str) -> Trace:
    """What `read` gives, or one error with every question that it leaves open. Other errors name `source`."""
    try:
        try:
            return replace(read(reading), notes=tuple(reading.notes))
        except Question as first:
            questions, closing = _Trials(read, reading).explain(first)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    raise Unanswered(f"{source} leaves {counted(len(questions), 'question')} open.", questions, closing)


class _Trials:
    def __init__(self, read: Callable[[TraceReading], Trace], reading: TraceReading) -> None:
        self._read, self._reading = read, replace(reading, keeps_stamps=False, is_trial=True, notes=[])
        self._outcomes: dict[frozenset[tuple[str, str]], Trace | InputError] = {}

    def explain(self, question: Trace | InputError) -> tuple[list[OpenQuestion], str]:
        """Answers each question on trial, to meet the next. An answer that leaves none is the best."""
        asked: list[tuple[Question, _Changes]] = []
        assumed: dict[str, str] = {}
        while isinstance(question, Question) and not assumed.keys() & question.choices[0][0]:
            working = [changes for changes, _ in question.choices if self._works({**assumed, **changes})]
            if not working and isinstance(error := self._outcome({**assumed, **question.choices[0][0]}), InputError):
                raise error
            best = min(working, key=lambda changes: not isinstance(self._outcome({**assumed, **changes}), Trace))
            asked.append((question, best))
            question = self._outcome(assumed := {**assumed, **best})
        found = [self._explained(each, {k: v for k, v in assumed.items() if k not in own}) for each, own in asked]
        flags = " ".join(self._reading.flag(*change) for change in assumed.items())
        remarks = [f"But for its own flag, each figure is with {flags}."] if len(found) > 1 else []
        return found, " ".join(remarks + [FIRST_PART] * (FIRST_PART in self._reading.notes))

    def _explained(self, question: Question, others: _Changes) -> OpenQuestion:
        found, reading = [], self._reading
        for changes, meaning in question.choices:
            # The other answers may not suit this one, as a column does not suit a log.
            if fitting := next((each for each in ({**others, **changes}, changes) if self._works(each)), None):
                effect = _effect(trace) if isinstance(trace := self._outcome(fitting), Trace) else ""
                flags = " ".join(reading.flag(*change) for change in changes.items())
                words = [word for change in changes.items() for word in reading.words(*change)]
                found.append(Answer(flags, ": ".join(filter(None, (meaning, effect))), words, changes))
        return OpenQuestion(str(question), found, reading.words(question.typed_key, "") if question.typed_key else None)

    def _works(self, changes: _Changes) -> bool:
        return isinstance(self._outcome(changes), Trace | Question) or FIRST_PART in self._reading.notes

    def _outcome(self, changes: _Changes) -> Trace | InputError:
        if (key := frozenset(changes.items())) not in self._outcomes:
            try:
                self._outcomes[key] = self._read(self._reading.given(**changes))
            except InputError as error:
                self._outcomes[key] = error
        return self._outcomes[key]


def _effect(trace: Trace) -> str:
    since = f" from {trace.when(trace.bins.start)}" if trace.is_calendar else ""
    return f"peak {spoken_rate(trace.peak_rps)}, {spoken_duration(trace.duration)}{since}"
