"""What a file leaves open. A reader raises a `Question`, and `settled` finds the others and what each answer means."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from capsim.errors import Answer, InputError, OpenQuestion, Unanswered, shell_join
from capsim.inputs.traces.trace import Trace
from capsim.inputs.traces.wording import counted, spoken_duration, spoken_rate
from capsim.scenario.load import TraceOptions

FIRST_PART = "The figures are of the file's first part."
"""A trial notes this when it stops early, after which its failure says nothing of the whole file."""
_MOST_TRIALS = 40
_Changes = Mapping[str, str]


class Question(InputError):
    def __init__(self, text: str, choices: Sequence[tuple[_Changes, str]], typed_key: str | None = None) -> None:
        """Each choice is the options that it sets, and what that says. `typed_key` takes other values too."""
        super().__init__(text)
        self.choices, self.typed_key = choices, typed_key


def answers(key: str, /, **meanings: str) -> list[tuple[_Changes, str]]:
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

    def words(self, changes: _Changes) -> list[str]:
        """The arguments that set these options."""
        if self.in_scenario:
            return [word for key, value in changes.items() for word in ("--set", f"load.{key}={value}")]
        return [word for key, value in changes.items() for word in (f"--{key.replace('_', '-')}", value)]

    def flag(self, key: str, value: str) -> str:
        return shell_join(self.words({key: value}))


def settled(read: Callable[[TraceReading], Trace], reading: TraceReading, source: str) -> Trace:
    """What `read` gives, or one error with every question that it leaves open. Other errors name `source`."""
    try:
        return replace(read(reading), notes=tuple(reading.notes))
    except Question as question:
        first, trials = question, _Trials(read, replace(reading, keeps_stamps=False, is_trial=True, notes=[]))
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    way = trials.way_through(first, {}) or [(first, {})]
    assumed = {key: value for _, changes in way for key, value in changes.items()}
    found = [trials.explained(each, {key: assumed[key] for key in assumed if key not in own}) for each, own in way]
    remarks = (
        [f"But for its own flag, each figure is with {shell_join(reading.words(assumed))}."] if len(found) > 1 else []
    )
    remarks += [FIRST_PART] if FIRST_PART in trials.reading.notes else []
    raise Unanswered(f"{source} leaves {counted(len(found), 'question')} open.", found, " ".join(remarks))


class _Trials:
    def __init__(self, read: Callable[[TraceReading], Trace], reading: TraceReading) -> None:
        self._read, self.reading = read, reading
        self._outcomes: dict[frozenset[tuple[str, str]], Trace | InputError] = {}

    def way_through(self, question: Question, assumed: _Changes) -> list[tuple[Question, _Changes]]:
        """The questions on the way to a trace, each with its answer. Empty if no way is found."""
        if assumed.keys() & question.choices[0][0] or len(self._outcomes) > _MOST_TRIALS:
            return []
        tried = [(changes, self._outcome({**assumed, **changes})) for changes, _ in question.choices]
        for changes, outcome in sorted(tried, key=lambda pair: not isinstance(pair[1], Trace)):
            rest = self.way_through(outcome, {**assumed, **changes}) if isinstance(outcome, Question) else []
            if rest or isinstance(outcome, Trace):
                return [(question, changes), *rest]
        return []

    def explained(self, question: Question, others: _Changes) -> OpenQuestion:
        """An answer that fails is listed too, since it may be the true one."""
        found, reading = [], self.reading
        for changes, meaning in question.choices:
            outcome = self._outcome({**others, **changes})
            if not isinstance(outcome, Trace):  # the other answers may not suit it, as a column does not suit a log
                outcome = self._outcome(changes)
            is_unknown = isinstance(outcome, Question) or FIRST_PART in reading.notes
            effect = _effect(outcome) if isinstance(outcome, Trace) else "" if is_unknown else f"refused ({outcome})"
            found.append(Answer(changes, reading.words(changes), ": ".join(filter(None, (meaning, effect)))))
        return OpenQuestion(str(question), found, reading.words({key: ""}) if (key := question.typed_key) else None)

    def _outcome(self, changes: _Changes) -> Trace | InputError:
        if (key := frozenset(changes.items())) not in self._outcomes:
            try:
                self._outcomes[key] = self._read(self.reading.given(**changes))
            except InputError as error:
                self._outcomes[key] = error if isinstance(error, Question) else InputError(str(error).split(". ")[0])
        return self._outcomes[key]


def _effect(trace: Trace) -> str:
    since = f" from {trace.when(trace.bins.start)}" if trace.is_calendar else ""
    return f"peak {spoken_rate(trace.peak_rps)}, {spoken_duration(trace.duration)}{since}"
