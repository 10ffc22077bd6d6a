"""Values, scores or tasks as text for a terminal."""

from graphcert._report.grids import Block
from graphcert._report.values import notes
from graphcert._report.values.sheet import Sheet
from graphcert._report.words import capitalised
from graphcert._results.folds import Folds
from graphcert._results.tasks import Tasks
from graphcert._text import aligned, one_line


def overview(entry: Folds) -> str:
    sheet = Sheet(entry)
    cautions = (one_line(f"Note: {caution}") for caution in notes.cautions(sheet))
    return "\n".join([sheet_text(sheet), *cautions])


def sheet_text(sheet: Sheet) -> str:
    of_tasks = isinstance(sheet.entry, Tasks)
    lines = [f"{name + ':':8} {fact}" for name, fact in sheet.facts().items()]
    for block in sheet.by_task():
        lines += ["", *_lines(block)]
    for block in sheet.by_budget():
        lines += ["", *[f"{capitalised(block.title)}:"] * of_tasks, *_lines(block)]
    if not of_tasks and (plain := sheet.uncertified()):
        listed = ", ".join(f"{name} {value}" for name, value in plain)
        lines += ["", f"Uncertified, on the graphs as they are: {listed}"]
    lines += ["", *notes.legend(sheet), "", *notes.guarantees(sheet.entry)]
    return "\n".join(map(one_line, lines))


def _lines(block: Block) -> list[str]:
    header, *rows = block.rows
    own = zip(aligned(header, rows), ["", "", *block.remarks], strict=True)
    return [f"{line}  {remark}".rstrip() if remark else line for line, remark in own]
