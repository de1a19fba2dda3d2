"""A verdict's table as Markdown and as LaTeX. Every name in it stays text."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence

from capsim.report.table import Line, Table

_MARKDOWN = re.compile(r"[\\`*_\[\]<>|&~$#@{}]|:(?=\S)|(?<=www)\.|^[-+=]", re.IGNORECASE)
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?= )")
_MODES_A_PAGE = 3
_PROSE_WIDTH = 0.48
"""The share of a line that the columns of words take together."""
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
    """It needs no package. Modes that would not fit across a page go in a further table."""
    firsts = range(0, len(table.headers) - 1, _MODES_A_PAGE)
    parts = [table] if table.labels > 1 else [_page_from(table, first) for first in firsts]
    name = (
        re.sub(r"[^a-z0-9]+", "-", table.title.partition(":")[0].lower()).strip("-") if table.labels == 1 else "sweep"
    )
    blocks = ["\n".join(_latex_table(part, f"{name}-{at}" if at > 1 else name)) for at, part in enumerate(parts, 1)]
    for at, detail in enumerate(table.details, 1):
        comments = (f"% {sentence}" for sentence in detail.sentences)
        blocks.append("\n".join([*_latex_table(detail, f"{name}-detail-{at}"), *comments]))
    if table.is_for_a_paper:
        paragraphs = ["\n".join([*blocks, *(f"% {sentence}" for sentence in table.sentences)])]
    else:
        paragraphs = [*blocks, *map(_latex_text, table.sentences)]
    for heading, sentences in table.remarks.sections.items():
        paragraphs.append("\n".join([rf"\noindent\textbf{{{heading}.}}", *map(_latex_text, sentences)]))
    return "\n\n".join(paragraphs) + "\n"


def _page_from(table: Table, first: int) -> Table:
    headers, *rows = ([label, *cells[first : first + _MODES_A_PAGE]] for label, *cells in (table.headers, *table.rows))
    return table._replace(headers=headers, rows=rows)


def _latex_table(table: Table, label: str) -> Iterator[str]:
    is_wide = table.labels > 1 or bool(table.prose)
    kind, size = ("table*", "footnotesize") if is_wide else ("table", "small")
    yield from (rf"\begin{{{kind}}}[htbp]", rf"\centering\{size}")
    if table.is_for_a_paper:
        yield r"\setlength{\tabcolsep}{4pt}"
    caption = " ".join([f"{table.title}.", *table.legend]) if table.legend else table.title
    yield from (rf"\caption{{{_latex_text(caption)}}}", rf"\label{{tab:{label}}}")
    yield from (rf"\begin{{tabular}}{{{''.join(_latex_columns(table))}}}", r"\hline")
    yield from (" & ".join(map(_latex_text, table.headers)) + r" \\", r"\hline")
    for row in table.rows:
        yield " & ".join(_escaped(row, _latex_cell, r"\quad ")) + r" \\"
    yield from (r"\hline", r"\end{tabular}", rf"\end{{{kind}}}")


def _latex_columns(table: Table) -> Iterator[str]:
    for place in range(len(table.headers)):
        if place in table.prose:
            yield rf"p{{{_PROSE_WIDTH / len(table.prose):g}\linewidth}}"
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
    if text.startswith(("* ", "~")) and _NUMBERS.fullmatch(number := text.lstrip("*~ ")):
        return _latex_text(text.removesuffix(number)) + _latex_cell(number)
    return text.replace("-", "$-$").replace("±", _LATEX["±"]) if _NUMBERS.fullmatch(text) else _latex_text(text)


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
