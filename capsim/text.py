"""Users' text in a cell, such that a spreadsheet or a terminal shows it and does not run it."""

import re

# Apostrophes that the user typed in front are guarded too, so that the guard can be taken off without doubt.
_FORMULA = re.compile(r"'*[\s=+\-@\uff1d\uff0b\uff0d\uff20]")


def spreadsheet_text(text: str) -> str:
    """`text`, behind an apostrophe if it begins like a formula, or with a space that could hide one."""
    return f"'{text}" if _FORMULA.match(text) else text


def original_text(cell: str) -> str:
    """The inverse of `spreadsheet_text`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def one_line(text: str) -> str:
    """`text` with a space for each line break, escape or other character that does not print."""
    return "".join(character if character.isprintable() else " " for character in text)
