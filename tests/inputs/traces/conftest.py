import pytest

from capsim.errors import InputError, Unanswered
from capsim.inputs.traces import read_trace
from capsim.scenario.load import TraceOptions


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Reads text or bytes as a trace. The file's name says nothing of its format."""
    path = tmp_path_factory.mktemp("traces") / "traffic"

    def read(content, **options):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_trace(path, TraceOptions.parse(options, "options"))

    return read


@pytest.fixture(scope="session")
def refusal(read):
    """The message with which a file is refused."""

    def refusal(content, **options):
        with pytest.raises(InputError) as caught:
            read(content, **options)
        return str(caught.value)

    return refusal


@pytest.fixture(scope="session")
def asked(read):
    """For each question that a file leaves open, what each answer would mean, by its flags."""

    def asked(content, **options):
        with pytest.raises(Unanswered) as caught:
            read(content, **options)
        return [{one.flags: one.meaning for one in question.answers} for question in caught.value.questions]

    return asked
