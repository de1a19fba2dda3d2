"""Questions that a `--set` answers."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from capsim.errors import Answer, InputError, OpenQuestion, Unanswered


def setting(settings: Mapping[str, str], meaning: str) -> Answer:
    words = [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]
    return Answer(settings, words, meaning)


def choice(text: str, key: str, meanings: Mapping[str, str]) -> OpenQuestion:
    return OpenQuestion(text, [setting({key: value}, meaning) for value, meaning in meanings.items()])


def amount(text: str, key: str, examples: Mapping[str, str], *others: Answer) -> OpenQuestion:
    """`key` takes other values too."""
    return OpenQuestion(text, [*choice(text, key, examples).answers, *others], typed=["--set", f"{key}="])


def ask(subject: str, questions: Iterable[OpenQuestion]) -> None:
    """Raises all of them, if there are any, so that one more run settles them."""
    if distinct := list({question.text: question for question in questions}.values()):
        raise Unanswered(f"{subject} {len(distinct)} question{'s' * (len(distinct) > 1)} open.", distinct)


@contextmanager
def within(prefix: str) -> Iterator[None]:
    """For code that takes its keys to be at the top of a scenario, when they are under `prefix`."""
    try:
        yield
    except InputError as error:
        if not prefix:
            raise
        where = f"In {prefix.rstrip('.')}: "
        if not isinstance(error, Unanswered):
            raise InputError(where + str(error).replace("--set ", f"--set {prefix}")) from None
        raise Unanswered(where + error.opening, [_under(prefix, one) for one in error.questions]) from None


def _under(prefix: str, question: OpenQuestion) -> OpenQuestion:
    answers = [  # by their words, in which a trace's keys have their section
        setting(dict((prefix + word).split("=", 1) for word in one.words[1::2]), one.meaning)
        for one in question.answers
    ]
    return OpenQuestion(question.text, answers, question.typed and ["--set", prefix + question.typed[-1]])


@contextmanager
def never_asking() -> Iterator[None]:
    """A terminal answers by running the command again, which must not happen once it has acted, or with no `--set`."""
    try:
        yield
    except Unanswered as unanswered:
        raise InputError(str(unanswered)) from None
