"""One label, or one set of labels, for each image that people annotated in Label Studio."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from rarescene.datasets.labels.fields import has_field, read_attributes
from rarescene.datasets.labels.legend import label_key
from rarescene.errors import InputError
from rarescene.formatting import listing
from rarescene.io.findings import Findings
from rarescene.io.label_studio import BETWEEN_CHOICES, Export
from rarescene.io.options import DataOptions
from rarescene.notices import warning

Choices = tuple[str, ...]


def agreed_choices(
    source: str, export: Export, files: Sequence[Path], options: DataOptions, findings: Findings
) -> tuple[dict[Path, Choices], bool]:
    """The choices that most of each image's annotations make, and whether an image may have
    several. `files` has each row's image. One without annotations, or with a tie, is left out."""
    cells = _class_cells(source, export, options.get("class_field"), findings)
    if separator := options.get("label_separator"):
        cells = [cell.replace(separator, BETWEEN_CHOICES) for cell in cells]
    several = bool(separator) or any(BETWEEN_CHOICES in cell for cell in cells)
    answers: defaultdict[Path, list[Choices]] = defaultdict(list)
    for file, cell, annotated in zip(files, cells, export.annotated, strict=True):
        if annotated and (cell or several):
            answers[file].append(tuple(filter(None, map(str.strip, cell.split(BETWEEN_CHOICES)))))
    votes = {file: _majority(own, several) for file, own in answers.items()}

    if several:
        findings.notices.append(
            f"{source}: an image may have several labels. An annotation without a choice means "
            "that it has none of them."
        )
    if unanswered := len(set(files)) - len(answers):
        findings.notices.append(
            f"{source}: images that were skipped or got no choice have no label ({unanswered:,})."
        )
    _warn_of_other_questions(source, export, cells, findings)
    if disputed := [file for file, own in answers.items() if len(set(map(frozenset, own))) > 1]:
        ties = sum(votes[file] is None for file in disputed)
        findings.notices.append(
            warning(
                f"{source}: annotations disagree on {listing([f.name for f in disputed], 3)}. The "
                f"majority decides ({len(disputed) - ties:,}), and an image without one has no "
                f"label ({ties:,})."
            )
        )
    return {file: own for file, own in votes.items() if own is not None}, several


def _warn_of_other_questions(
    source: str, export: Export, cells: Sequence[str], findings: Findings
) -> None:
    """Warn of annotations that answer only a question that the others lack, as happens when the
    question is renamed while the work goes on."""
    for question in sorted(export.questions):
        beside = [cell for cell, own in zip(cells, export.columns[question], strict=True) if own]
        if beside and not any(beside):
            findings.notices.append(
                warning(
                    f"{source}: annotations that answer only '{question}' are not used "
                    f"({len(beside):,}). If that is the same question, give it the same name in "
                    "the export."
                )
            )


def _class_cells(
    source: str, export: Export, class_field: str | None, findings: Findings
) -> Sequence[str]:
    if not any(export.annotated):
        raise InputError(
            f"{source} has no annotation. Predictions, drafts and skipped tasks are not labels: "
            "submit the tasks in Label Studio, and export again."
        )
    if export.regions:
        regions = f"boxes, outlines or brush strokes ({listing(sorted(export.regions))})"
        if class_field is None:
            only_regions = not export.columns.keys() - export.incidental - {"path"}
        else:
            only_regions = has_field(dict.fromkeys(export.regions, ()), class_field)
        if only_regions:
            raise InputError(
                f"{source} labels {regions}, and a photo needs a label for the whole of it. Ask "
                "for that with a Choices tag, and name it with --class-field."
            )
        findings.notices.append(f"{source}: its {regions} are not used.")
    return read_attributes(source, export.columns, class_field, findings, export.incidental).labels


def _majority(answers: list[Choices], several: bool) -> Choices | None:
    """The choices that more than half of the answers make. None if that leaves it undecided."""
    spellings = {label_key(name): name for own in answers for name in own}
    counts = Counter(key for own in answers for key in dict.fromkeys(map(label_key, own)))
    chosen = tuple(spellings[key] for key, count in counts.items() if 2 * count > len(answers))
    tied = any(2 * count == len(answers) for count in counts.values())
    return None if tied or not (chosen or several) else chosen
