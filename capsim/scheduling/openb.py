"""Node lists and pod traces in the CSV format of Alibaba's cluster-trace-gpu-v2023, whose files are named openb_*."""

import csv
import io
import math
import re
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

from capsim.errors import InputError
from capsim.inputs.spelling import misspelled
from capsim.kube.pod import LONGEST_TIME
from capsim.kube.resources import CPU, GPU, MEMORY, WHOLE
from capsim.scheduling.events import Submit
from capsim.scheduling.nodes import Node, make_node
from capsim.scheduling.pods import Pod, make_pod
from capsim.scheduling.workloads import Timed, check_classes

GPU_MODEL = "alibabacloud.com/gpu-card-model"
_NODE_COLUMNS = ("sn", "cpu_milli", "memory_mib")
_POD_COLUMNS = ("name", "cpu_milli", "memory_mib", "creation_time", "deletion_time")
_OPTIONAL_OF_NODES = ("gpu", "model")
_OPTIONAL_OF_PODS = ("num_gpu", "gpu_milli", "gpu_spec", "qos", "pod_phase", "scheduled_time")
_HEADER = re.compile(r"^(?=.*cpu.milli)(?=.*memory.mib).*?([,;\t|])", re.IGNORECASE | re.MULTILINE)
_EMPTY = ("", "nan", "na", "n/a", "null", "none")
_TOTALS = ("total", "totals", "grand total", "sum")
_GROUPED = re.compile(r"[1-9]\d{0,2}\.\d{3}")


class _CsvRow(NamedTuple):
    cells: dict[str, str]
    place: str

    def text(self, column: str) -> str:
        cell = self.cells.get(column, "")
        return "" if cell.lower() in _EMPTY else cell

    def number(self, column: str, default: float | None = None) -> float:
        cell = self.text(column)
        if not cell and default is not None:
            return default
        try:
            # In 32.000 the point may group thousands, and a cluster a thousand times too small would look plausible.
            number = math.nan if _GROUPED.fullmatch(cell) and not column.endswith("_time") else float(cell)
        except ValueError:
            number = math.nan
        if not 0 <= number <= LONGEST_TIME:
            raise InputError(
                f"{self.place}: {column} is {f'{cell!r:.40}' if cell else 'empty'}. "
                f"Give a plain number from 0 to {LONGEST_TIME:.0e}, with no unit or thousands separator."
            )
        return number

    def count(self, column: str, default: int | None = None) -> int:
        if (number := self.number(column, default)) != int(number):
            raise InputError(f"{self.place}: {column} is {number:g}. Give a whole number.")
        return int(number)

    def name(self, column: str) -> str:
        if not (name := self.cells[column]):
            raise InputError(f"{self.place}: {column} is empty. Give a name.")
        if name.lower().rstrip(":") in _TOTALS:  # it would pass for a node as big as all the others
            raise InputError(f"{self.place} looks like a row of totals. Remove it, or give it another name.")
        return name

    def resources(self, gpu_milli: int) -> dict[str, str]:
        amounts = {CPU: f"{self.count('cpu_milli')}m", MEMORY: f"{self.count('memory_mib')}Mi"}
        return amounts | ({GPU: f"{gpu_milli}m"} if gpu_milli else {})


def has_header(text: str) -> bool:
    return not text.lstrip().startswith(("{", "[")) and bool(_HEADER.search(text, endpos=10_000))


def read_nodes(text: str, source: str) -> tuple[list[Node], list[str]]:
    """The nodes, and notes on what was left out."""
    rows, notes = _read_table(text, source, _NODE_COLUMNS, _OPTIONAL_OF_NODES)
    return [_node(row) for row in rows], notes


def read_pods(text: str, source: str, priorities: Mapping[str, int]) -> tuple[list[Timed], list[str]]:
    """The run starts with the first pod, so the times may as well be seconds since 1970."""
    rows, notes = _read_table(text, source, _POD_COLUMNS, _OPTIONAL_OF_PODS)
    if not rows:
        raise InputError(f"{source} lists no pods. Add a line for each under the header.")
    check_classes(priorities, {row.text("qos") for row in rows} - {""}, source)
    times = [row.number("creation_time") for row in rows]
    first = min(times)
    return [Timed(time - first, Submit(_pod(row, priorities))) for time, row in zip(times, rows, strict=True)], notes


def _node(row: _CsvRow) -> Node:
    labels = {GPU_MODEL: model} if (model := row.text("model")) else {}
    return make_node(row.name("sn"), row.resources(row.count("gpu", 0) * WHOLE), labels=labels)


def _pod(row: _CsvRow, priorities: Mapping[str, int]) -> Pod:
    """It runs for as long as it did in the trace. One that never ran there runs for as long as it existed."""
    created, deleted = row.number("creation_time"), row.number("deletion_time")
    if not created <= (started := row.number("scheduled_time", created)) <= deleted:
        raise InputError(f"{row.place}: the times are out of order. A pod is created, then scheduled, then deleted.")
    gpus, share = row.count("num_gpu", 0), row.count("gpu_milli", WHOLE)
    if gpus and not (share == WHOLE or (gpus == 1 and 0 < share < WHOLE)):
        raise InputError(f"{row.place}: gpu_milli is {share}. Give 1000, or a smaller share with a num_gpu of 1.")
    if not row.text("num_gpu") and row.count("gpu_milli", 0):
        raise InputError(f"{row.place}: gpu_milli is {share}, and there is no num_gpu. Give the number of GPUs too.")
    spec: dict[str, Any] = {"priority": priorities.get(row.text("qos"), 0)}
    if models := row.text("gpu_spec"):
        term = {"matchExpressions": [{"key": GPU_MODEL, "operator": "In", "values": models.split("|")}]}
        required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
        spec["affinity"] = {"nodeAffinity": required}
    exit_code = int(row.text("pod_phase").lower() == "failed")
    return make_pod(row.name("name"), row.resources(gpus * share), deleted - started, exit_code=exit_code, **spec)


def _read_table(
    text: str, source: str, required: Sequence[str], optional: Sequence[str]
) -> tuple[list[_CsvRow], list[str]]:
    wanted = f"It needs the columns {', '.join(required)}."
    if not (header := _HEADER.search(text, endpos=10_000)):
        raise InputError(f"{source} has no header that capsim knows. {wanted}")
    above = text.count("\n", 0, header.start())
    reader = csv.reader(io.StringIO(text[header.start() :]), delimiter=header[1], skipinitialspace=True, strict=True)
    try:
        names = [re.sub(r"[\s-]+", "_", name.strip(" #").lower()) for name in next(reader)]
        if missing := [name for name in required if name not in names]:
            raise InputError(f"{source} lacks {', '.join(missing)}. {wanted}")
        if repeated := [name for name in (*required, *optional) if names.count(name) > 1]:
            raise InputError(f"{source} has two columns named {repeated[0]}. Remove one.")
        rows, width = [], max(at for at, name in enumerate(names, 1) if name)
        for line in reader:
            cells, place = [cell.strip() for cell in line], f"{source}, line {above + reader.line_num}"
            if not any(cells) or cells[0].startswith("#"):
                continue
            if len(cells) < width or any(cells[width:]):
                raise InputError(f"{place} has {len(cells)} fields, and the header {width}. Fix or remove the line.")
            rows.append(_CsvRow(dict(zip(names, cells, strict=False)), place))
    except csv.Error as error:
        raise InputError(f"{source}, line {above + reader.line_num}: {error}. Check its quotes.") from None
    unread = [name for name in names if name and name not in (*required, *optional)]
    for name, absent in product(unread, (name for name in optional if name not in names)):
        words, its_words = set(name.split("_")), set(absent.split("_"))
        if misspelled(name, (absent,)) or words < its_words or its_words < words:
            raise InputError(
                f"{source} has a column {name:.60}, and no {absent}. Rename it if that is what it holds, or remove it."
            )
    note = f"Columns of {source} left out: {', '.join(unread):.200}. The optional ones are {', '.join(optional)}."
    return rows, [note] if unread else []
