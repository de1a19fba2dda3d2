"""What was assumed and warned of, for several arms at once."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from capsim.progress import log
from capsim.text import one_line


class Remarks(NamedTuple):
    notes: Sequence[str] = ()
    """What was taken from the inputs, assumed and left out."""
    warnings: Sequence[str] = ()

    @property
    def sections(self) -> dict[str, Sequence[str]]:
        """By heading, as every format shows them."""
        headed = {"Warnings": self.warnings, "What was assumed": self.notes}
        return {heading: sentences for heading, sentences in headed.items() if sentences}

    def since(self, earlier: "Remarks") -> "Remarks":
        return Remarks(*([one for one in own if one not in said] for own, said in zip(self, earlier, strict=True)))

    def as_data(self) -> dict[str, list[str]]:
        return {"warnings": list(self.warnings), "notes": list(self.notes)}


def announce(remarks: Remarks) -> None:
    for note in remarks.notes:
        log.info(note)
    for warning in remarks.warnings:
        log.warning(warning)


def merged(by_mode: Mapping[str, Remarks]) -> Remarks:
    return Remarks(
        list(once_each({mode: remarks.notes for mode, remarks in by_mode.items()})),
        list(once_each({mode: remarks.warnings for mode, remarks in by_mode.items()})),
    )


def once_each(by_mode: Mapping[str, Sequence[str]]) -> Iterator[str]:
    """Each distinct remark, after the modes that it is about unless it is about all."""
    for remark in dict.fromkeys(remark for remarks in by_mode.values() for remark in remarks):
        modes = [mode for mode, remarks in by_mode.items() if remark in remarks]
        yield one_line(remark if len(modes) == len(by_mode) else f"{', '.join(modes)}: {remark}")
