"""A verdict's table as Markdown and as LaTeX. Every name in it stays text."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence

from capsim.report.table import UNSURE, Line, Table

_MARKDOWN = re.compile(r"[\\`*_\[\]<>|&~$#@{}]|:(?=\S)|(?<=www)\.|^[-+=]", re.IGNORECASE)
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?= )")
_MODES_A_PAGE = 3
_PROSE_WIDTH = 0.48
"""The share of a line that the columns of words take together, beside columns of numbers."""
_ALL_PROSE_WIDTH = 0.92
_COLUMN, _PAGE = 240, 504
"""Points across a column of a two-column paper, and across its 7 in of text."""
_PADDING = 4
_POINTS = {**dict.fromkeys(" .,:'()fijlrt", 3.1), **dict.fromkeys("±×%+-mwMW", 7)}
_USUAL_POINTS = 4.4
"""About the width of a character in 8 pt Computer Modern, which is wider than Times."""
_ROWS_A_PAGE, _WRAPPED_ROWS_A_PAGE = 42, 24
_LATEX = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # a row's \\ would take them as its options
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    "±": r"$\pm$",
    "≤": r"$\le$",
    "×": r"$\times$",
}
_ACCENT_COMMANDS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))
"""Those that pdfLaTeX sets on any letter with no package."""
_NUMBERS = re.compile(r"[-+\d.,]*\d(?: (?:to|±) [-+\d.,]+)?")


def markdown(table: Table) -> str:
    blocks = _markdown_table(table)
    for detail in table.details:
        blocks += [*_markdown_table(detail), *map(_markdown_text, detail.sentences)]
    blocks.append(_markdown_list(table.sentences))
    for heading, sentences in table.remarks.sections.items():
        blocks += [f"**{heading}**", _markdown_list(sentences)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _markdown_table(table: Table) -> list[str]:
    headers, *rows = (_escaped(line, _markdown_text, "&emsp;") for line in (table.headers, *table.rows))
    rules = ["---" if place < table.labels or place in table.prose else "---:" for place in range(len(headers))]
    grid = [f"| {' | '.join(line)} |" for line in (headers, rules, *rows)]
    return [f"**{_markdown_text(table.title.strip())}**", "\n".join(grid)]


def _markdown_list(sentences: Sequence[str]) -> str:
    return "\n".join(f"- {_markdown_text(sentence)}" for sentence in sentences)


def latex(table: Table) -> str:
    """It needs no package. Columns and rows that would not fit a page go in a further table."""
    name = (
        re.sub(r"[^a-z0-9]+", "-", table.title.partition(":")[0].lower()).strip("-") if table.labels == 1 else "sweep"
    )
    blocks = list(_latex_tables(table, name))
    for at, detail in enumerate(table.details, 1):
        blocks += [*_latex_tables(detail, f"{name}-detail-{at}"), *(f"% {sentence}" for sentence in detail.sentences)]
    if table.is_for_a_paper:
        comments = (f"% {sentence}" for sentence in table.sentences if sentence not in table.caveats)
        return "\n".join([*blocks, *comments]) + "\n"
    return "\n\n".join([*blocks, *map(_latex_text, table.sentences)]) + "\n"


def _latex_tables(table: Table, name: str) -> Iterator[str]:
    parts = [part for columns in _split_columns(table) for part in _split_rows(columns)]
    is_wide = table.labels > 1 or bool(table.prose) or any(_width(part) > _COLUMN for part in parts)
    kind = "table*" if is_wide else "table"  # one kind for all, since LaTeX may reorder two
    caption = " ".join([_latex_text(table.title + "." * bool(table.legend)), *map(_latex_marked, table.legend)])
    notes = [" ".join(map(_latex_text, table.caveats))] * bool(table.caveats)
    for heading, sentences in table.remarks.sections.items():
        notes.append("\n".join([rf"\textbf{{{heading}.}}", *map(_latex_text, sentences)]))
    for at, part in enumerate(parts, 1):
        lines = [rf"\begin{{{kind}}}[htbp]", r"\centering\footnotesize", rf"\setlength{{\tabcolsep}}{{{_PADDING}pt}}"]
        if at == 1:
            lines += [rf"\caption{{{caption}}}", rf"\label{{tab:{name}}}"]
        else:
            lines += [rf"\caption{{Table~\ref{{tab:{name}}}, continued.}}", rf"\label{{tab:{name}-{at}}}"]
        lines += _latex_tabular(part)
        if notes and at == len(parts):
            lines += [r"\par\smallskip\parbox{\linewidth}{\scriptsize\raggedright", "\\par\n".join(notes) + "}"]
        yield "\n".join([*lines, rf"\end{{{kind}}}"])


def _split_columns(table: Table) -> list[Table]:
    """As few tables as fit across a page. Each repeats the labels."""
    labels, count = table.labels, len(table.headers) - table.labels
    most = _MODES_A_PAGE if not table.headers[0] else count
    parts = [table]
    for size in () if table.prose else (min(most, math.ceil(count / pages)) for pages in range(1, count + 1)):
        parts = []
        for first in range(labels, labels + count, size):
            headers, *rows = ([*line[:labels], *line[first : first + size]] for line in (table.headers, *table.rows))
            parts.append(table._replace(headers=headers, rows=rows))
        if all(_width(part) <= _PAGE for part in parts):
            break
    return parts


def _split_rows(table: Table) -> list[Table]:
    """An indented row stays with the one that it belongs to."""
    most = _WRAPPED_ROWS_A_PAGE if table.prose else _ROWS_A_PAGE
    size = len(table.rows) / max(1, math.ceil(len(table.rows) / most))
    pages: list[list[Line]] = [[]]
    for row in table.rows:
        if len(pages[-1]) >= (most if row[0].startswith(" ") else size):
            pages.append([])
        pages[-1].append(row)
    return [table._replace(rows=rows) for rows in pages]


def _width(table: Table) -> float:
    columns = zip(table.headers, *table.rows, strict=True)
    return sum(2 * _PADDING + max(map(_text_width, column)) for column in columns)


def _text_width(text: str) -> float:
    return sum(_POINTS.get(character, _USUAL_POINTS) for character in text)


def _latex_tabular(table: Table) -> Iterator[str]:
    yield from (rf"\begin{{tabular}}{{{''.join(_latex_columns(table))}}}", r"\hline")
    yield from (" & ".join(map(_latex_text, table.headers)) + r" \\", r"\hline")
    for row in table.rows:
        yield " & ".join(_escaped(row, _latex_cell, r"\quad ")) + r" \\"
    yield from (r"\hline", r"\end{tabular}")


def _latex_columns(table: Table) -> Iterator[str]:
    room = _ALL_PROSE_WIDTH if len(table.prose) == len(table.headers) else _PROSE_WIDTH
    longest = {place: max(len(line[place]) for line in (table.headers, *table.rows)) for place in table.prose}
    for place in range(len(table.headers)):
        if place in table.prose:
            share = (longest[place] / sum(longest.values()) + 1 / len(longest)) / 2  # none is left too narrow
            yield rf"p{{{room * share:.3f}\linewidth}}"
        else:
            yield "l" if place < table.labels else "r"


def _escaped(line: Line, escape: Callable[[str], str], indent: str) -> Line:
    label, *cells = line
    return [indent * label.startswith(" ") + escape(label.strip()), *map(escape, cells)]


def _markdown_text(text: str) -> str:
    if text == "-" or _NUMBERS.fullmatch(text):
        return text
    return _LIST_NUMBER.sub(r"\1\\\2", _MARKDOWN.sub(r"\\\g<0>", text))


def _latex_cell(text: str) -> str:
    if text == "-":
        return "--"
    number = text.lstrip(f"*{UNSURE} ")
    if text.startswith(("* ", UNSURE)) and (number == "-" or _NUMBERS.fullmatch(number)):
        return _latex_marked(text.removesuffix(number)) + _latex_cell(number)
    return text.replace("-", "$-$").replace("±", _LATEX["±"]) if _NUMBERS.fullmatch(text) else _latex_text(text)


def _latex_marked(text: str) -> str:
    """Our own mark becomes a dagger, since LaTeX prints a tilde as a raised accent."""
    return r"$\dagger$" * text.startswith(UNSURE) + _latex_text(text.removeprefix(UNSURE))


def _latex_text(text: str) -> str:
    escaped = "".join(map(_latex_character, unicodedata.normalize("NFC", text)))
    return re.sub(r"([-',])(?=\1)", r"\1{}", escaped)  # or two would be joined into a dash or a quotation mark


def _latex_character(character: str) -> str:
    if character in _LATEX or character.isascii():
        return _LATEX.get(character, character)
    parts = unicodedata.normalize("NFD", character)
    if parts[0].isascii() and parts[0].isalpha() and parts[1:] in _ACCENT_COMMANDS:
        return rf"\{_ACCENT_COMMANDS[parts[1:]]}{{{parts[0]}}}"
    # pdfLaTeX stops at a character that it has no font for, so it gets the code point; XeTeX and LuaTeX take any.
    return rf"\ifdefined\Umathchar{{}}{character}\else{{[U+{ord(character):04X}]}}\fi{{}}"
