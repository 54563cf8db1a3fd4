"""Explanations as files: report.html, a PNG per heat map, and explanation.json."""

import json
from pathlib import Path

from PIL import Image

from rarescene.explanation.drawing import AGAINST, FOR, SIDE, full_scale, heat_picture
from rarescene.explanation.explainer import damaged_record_error
from rarescene.explanation.results import Explanation, Explanations
from rarescene.explanation.season_figures import SeasonFigures
from rarescene.model.model import Model
from rarescene.palette import as_hex
from rarescene.report.inspection import colours_by_name, file_name_part
from rarescene.report.page import write_page
from rarescene.report.pictures import embedded, enlarged, frame_centre
from rarescene.report.seasonal_curves import is_drawn_as_curve

_HEAT_MAPS = "heat-maps"
_EXAMPLE_SIDE, _SMALL_SIDE = 150, 232


class ExplanationReport:
    """Lays out the page, and writes the output folder if there is one."""

    def __init__(self, model: Model, folder: Path | None) -> None:
        self._model, self._folder = model, folder
        self._framed = model.imagery.unit == "pixel"
        self._chips: list[str] = []
        self._heats: list[list[str]] = []
        self._examples: dict[int, str] = {}
        self._as_curves = is_drawn_as_curve(model.imagery)
        if folder and not (self._as_curves or model.imagery.tabular):
            (folder / _HEAT_MAPS).mkdir()

    def add(self, explanation: Explanation, chip: Image.Image) -> None:
        """Write one chip's heat maps, and record their file names in the explanation."""
        if self._as_curves:
            return
        picture = enlarged(chip, SIDE, False)
        if self._framed:
            frame_centre(picture, chip.width)
        self._chips.append(self._embedded(picture))
        self._heats.append([])
        for evidence in explanation.evidence:
            picture = heat_picture(chip, evidence, self._framed)
            if self._folder:
                evidence.picture = f"{_HEAT_MAPS}/{self._file_name(evidence.label)}.png"
                picture.save(self._folder / evidence.picture, compress_level=3)
            self._heats[-1].append(self._embedded(picture))
        for similar in explanation.similar:
            if similar.example not in self._examples:
                self._examples[similar.example] = self._thumbnail(similar.example)

    def write(self, explanations: Explanations) -> None:
        """Write explanation.json and report.html, after every chip has been added."""
        assert self._folder
        text = json.dumps(explanations.model_dump(mode="json"), indent=1, allow_nan=False)
        (self._folder / "explanation.json").write_text(f"{text}\n", encoding="utf-8")
        write_page("explanation.html", self._folder / "report.html", **self.page(explanations))

    def page(self, explanations: Explanations) -> dict[str, object]:
        """The values for the template explanation.html."""
        examples = self._model.record.examples if self._model.record else None
        return {
            "title": "Why the model says so",
            "found": explanations,
            "chip_pictures": self._chips,
            "heat_pictures": self._heats,
            "example_pictures": self._examples,
            "example_count": len(examples.names) if examples else 0,
            "colours": colours_by_name(self._model.classes),
            "centre_marked": self._framed and not self._as_curves,
            "as_rows": self._model.imagery.tabular,
            "as_curves": self._as_curves,
            "figures": SeasonFigures(self._model) if self._model.imagery.season else None,
            "full_scale": full_scale,
            "supports": as_hex(FOR),
            "opposes": as_hex(AGAINST),
        }

    def _embedded(self, picture: Image.Image) -> str:
        """A picture for the page. Without a folder that is a notebook's, which is kept small."""
        return embedded(picture if self._folder else picture.resize((_SMALL_SIDE, _SMALL_SIDE)))

    def _file_name(self, label: str) -> str:
        """A heat map's name: the chip's number, the class name and the class's number. The last
        keeps apart class names that are shortened to the same text."""
        number = self._model.classes.names.index(label) + 1
        return f"{len(self._chips):02}-{file_name_part(label)}-{number}"

    def _thumbnail(self, example: int) -> str:
        assert self._model.record and self._model.record.examples
        try:
            picture = self._model.record.examples.thumbnail(example)
        except ValueError as error:
            raise damaged_record_error(str(error)) from error
        return embedded(enlarged(picture, _EXAMPLE_SIDE, self._framed))
