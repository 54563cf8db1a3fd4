"""Label Studio's exports (JSON, JSON-MIN, CSV and TSV), as a table with a row per annotation.

JSON has a record per task, with its `data` and its `annotations`. The other formats have one per
annotation, with the task's data and the answers side by side, and cannot tell the two apart.
"""

import ast
import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote, urlsplit

from rarescene.errors import InputError
from rarescene.io import headings
from rarescene.io.images.reader import IMAGE_SUFFIXES
from rarescene.io.tables import TextTable

BETWEEN_CHOICES = "\x1f"  # in a cell with several choices
_BOOKKEEPING = {
    *("id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement"),
    *("state", "was_cancelled", "skipped"),
}
_OF_A_REGION = {"x", "points", "rle", "vertices"}  # boxes and key points, polygons, brushes, lines
_SERVED = ("/data/upload/", "/data/local-files")  # where it serves images from
_USUAL_QUESTION = "choice"  # as Label Studio's template for classifying images names it


@dataclass(frozen=True)
class Export(TextTable):
    """An export's columns of choices and of the tasks' data. `path` names each row's image."""

    annotated: list[bool] = field(default_factory=list)  # false if skipped or not yet done
    regions: frozenset[str] = frozenset()  # the columns left out, as they hold boxes or outlines
    questions: frozenset[str] = frozenset()  # the columns that are known to hold choices
    incidental: frozenset[str] = frozenset()  # columns that are the class only if they are named


@dataclass(frozen=True)
class _Annotation:
    row: int
    data: dict[str, Any]
    answers: dict[str, list[Any]] | None  # each question's results; None if there is no annotation


def is_export(table: TextTable) -> bool:
    """Whether Label Studio wrote this table."""
    if _has_tasks(table) or {"annotation_id", "annotator"} <= table.columns.keys():
        return True
    return table.columns.get("image", [""])[0].startswith(_SERVED)


def read_export(path: Path, table: TextTable) -> Export:
    """Make a plain table of an export. Predictions and drafts are no annotations."""
    try:
        found = list(_of_tasks(table) if _has_tasks(table) else _of_rows(table))
        image = _image_key(path, found)
        answers = [each.answers or {} for each in found]
        questions = [key for key in _keys(answers) if key != image]
        regions = {key for own in answers for key in own if any(map(_is_region, own[key]))}
        choices = {
            key: [BETWEEN_CHOICES.join(_choices(own.get(key, []))) for own in answers]
            for key in questions
            if key not in regions
        }
    except (AttributeError, LookupError, TypeError) as error:
        raise InputError(
            f"{path} is not as Label Studio exports it ({error!r}). Export it again as JSON."
        ) from error
    data = {
        key: [_text(each.data.get(key)) for each in found]
        for key in _keys([each.data for each in found])
        if key != image and key not in choices and key not in regions
    }
    columns = choices | data
    columns = {key: columns[key] for key in columns if headings.plain(key) not in headings.PATH}
    likely = _likely_questions(choices, not _has_tasks(table), bool(regions))
    return Export(
        columns={"path": [_file_name(_text(each.data.get(image))) for each in found], **columns},
        rows=[each.row for each in found],
        annotated=[each.answers is not None for each in found],
        regions=frozenset(regions),
        questions=frozenset(choices.keys() & columns.keys() if _has_tasks(table) else ()),
        incidental=frozenset(columns.keys() - likely),
    )


def _has_tasks(table: TextTable) -> bool:
    return "data" in table.columns and bool({"annotations", "completions"} & table.columns.keys())


def _of_tasks(table: TextTable) -> Iterator[_Annotation]:
    lists = table.columns.get("annotations") or table.columns["completions"]  # before version 1.0
    for row, data, annotations in zip(table.rows, table.columns["data"], lists, strict=True):
        done = [each for each in _value(annotations) or () if not _is_skipped(each)]
        if not done:
            yield _Annotation(row, _value(data), None)
        for annotation in [each for each in done if each.get("ground_truth")] or done:
            answers: dict[str, list[Any]] = {}
            for result in annotation["result"] or ():
                if "value" in result:  # a relation between regions has none
                    answers.setdefault(_text(result["from_name"]), []).append(result["value"])
            yield _Annotation(row, _value(data), answers)


def _of_rows(table: TextTable) -> Iterator[_Annotation]:
    for row, *cells in zip(table.rows, *table.columns.values(), strict=True):
        record = dict(zip(table.columns, cells, strict=True))
        data = {key: cell for key, cell in record.items() if key not in _BOOKKEEPING}
        values = {key: _value(cell) for key, cell in data.items() if cell}
        answers = {key: own if isinstance(own, list) else [own] for key, own in values.items()}
        done = record.get("annotation_id", True) and not _is_skipped(record)
        yield _Annotation(row, data, answers if done else None)


def _is_skipped(annotation: dict[str, Any]) -> bool:
    return any(str(annotation.get(key)).lower() == "true" for key in ("was_cancelled", "skipped"))


def _value(cell: str) -> Any:
    """A cell's list or mapping, or else its text. Some versions write Python's notation in CSV."""
    if cell.startswith(("[", "{")):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, RecursionError):
                return parse(cell)
    return cell


def _is_region(result: Any) -> bool:
    return isinstance(result, dict) and not _OF_A_REGION.isdisjoint(result)


def _choices(results: list[Any]) -> Iterator[str]:
    for result in results:
        chosen = [result]
        if isinstance(result, dict):
            chosen = result.get("choices") or result.get("taxonomy") or []
        # Nested choices and taxonomies give the path to the choice.
        yield from (_text(each[-1] if isinstance(each, list) else each) for each in chosen)


def _likely_questions(choices: dict[str, list[str]], with_data: bool, regions: bool) -> set[str]:
    """The columns that may be the class. `with_data` says that some may be the tasks' data, and
    `regions` that all may be."""
    filled = {key for key, cells in choices.items() if any(cells)}
    usual = {key for key in filled if headings.plain(key) in headings.CLASS}
    if _USUAL_QUESTION in filled and (with_data or not usual):
        return {_USUAL_QUESTION}
    return usual if with_data and regions else filled


def _image_key(path: Path, found: list[_Annotation]) -> str:
    keys = _keys([each.data for each in found])
    names = {key: _file_name(_text(found[0].data.get(key))) for key in keys}
    images = [key for key in keys if PurePosixPath(names[key]).suffix.lower() in IMAGE_SUFFIXES]
    if key := headings.find(images or keys, ("image", *headings.PATH)):
        return key
    if len(images) != 1:
        raise InputError(
            f"{path}: each task must have one image, in data called 'image'. They have: "
            f"{', '.join(keys)}."
        )
    return images[0]


def _file_name(address: str) -> str:
    """The path in the address under which Label Studio served an image."""
    if "/data/local-files" in address:
        return unquote(address.partition("d=")[2]).replace("\\", "/")
    if address.startswith(("http:", "https:")):
        return unquote(urlsplit(address).path)
    return unquote(address) if address.startswith("/data/upload/") else address


def _keys(records: list[dict[str, Any]]) -> list[str]:
    return list(dict.fromkeys(key for record in records for key in record))


def _text(value: Any) -> str:
    return "" if value is None else str(value).strip()
