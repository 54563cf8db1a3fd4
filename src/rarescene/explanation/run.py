"""The steps of `explain`: open the chips, explain each one, and write the report."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import cast

from PIL import Image

from rarescene.arguments import check_keywords
from rarescene.datasets.notice_paths import shorten_paths
from rarescene.datasets.rasters.raster_chips import RasterChips
from rarescene.explanation.explainer import Explainer
from rarescene.explanation.inputs import InputChips, open_input_chips
from rarescene.explanation.model_input import ModelInput, shown_side, shown_span
from rarescene.explanation.overall import mean_evidence, rows_by_prediction, rows_to_show
from rarescene.explanation.places import Place, as_places, is_file
from rarescene.explanation.report import ExplanationReport
from rarescene.explanation.results import Explanations
from rarescene.explanation.row_means import held_out_importance, mean_changes, means_of_importance
from rarescene.explanation.rows import RowExplainer
from rarescene.formatting import listed
from rarescene.io.archives.paths import user_text
from rarescene.io.findings import Findings
from rarescene.io.options import PixelOptions
from rarescene.io.series.source import SeriesSource
from rarescene.model.model import Model
from rarescene.model.record_folders import RECORD_MISSING
from rarescene.model.storage import load
from rarescene.outputs import PathLike, new_folder
from rarescene.pipeline.adaptation import adapt, check_adapts
from rarescene.progress import log_notices, track


def explain_chips(
    model: Model | PathLike,
    inputs: Sequence[PathLike],
    options: PixelOptions,
    *,
    output: PathLike | None,
    at: Place | Sequence[Place] | None,
    classes: str | Sequence[str],
    cells: int | None,
    id_field: str | None,
    layer: str | None,
    no_adapt: bool,
    overwrite: bool,
) -> Explanations:
    """Explain images, places or rows. The arguments are those of `rarescene.explain`."""
    check_keywords(options, PixelOptions.__optional_keys__)
    places = as_places(at)
    protected = [*inputs, *(str(place) for place in places if is_file(place)), options.get("mask")]
    if not isinstance(model, Model):
        protected.append(model)
        model = load(model)
    if options.get("nodata") is None:
        options["nodata"] = model.nodata
    check_adapts(model, no_adapt)
    kind = RowExplainer if model.imagery.tabular else Explainer
    explainer = kind(model, [classes] if isinstance(classes, str) else classes, cells)

    with ExitStack() as stack:
        chips = stack.enter_context(
            open_input_chips(inputs, places, model, options, id_field, layer)
        )
        if not no_adapt and isinstance(chips.source, RasterChips) and model.reference_year:
            chips.notices.extend(adapt(cast("SeriesSource", chips.source.raster), model))
        report = None
        if output is not None:
            kept = filter(None, [*protected, *chips.files])
            folder = new_folder(output, "explanation", overwrite=overwrite, inputs=kept)
            report = ExplanationReport(model, stack.enter_context(folder))
        notices = _notices(model, chips, inputs, options)
        found = Explanations(chips=[], chip_size=shown_side(model), cell_edges=[], notices=notices)
        has_means = bool(model.imagery.season) or (model.imagery.tabular and not places)
        if isinstance(explainer, RowExplainer) and (trained := explainer.trained_on(chips)):
            found.notices.append(_on_training_rows(trained, len(chips.rows)))
            if has_means and len(chips.rows) > 1:
                found.importance = held_out_importance(model, trained / len(chips.rows))
        shown = _add_means(found, explainer, chips) if has_means else chips.rows
        log_notices(found.notices)
        found._pictures.model = model
        if isinstance(explainer, RowExplainer):
            _add_rows(found, explainer, chips, shown)
        else:
            _add_chips(found, explainer, chips, shown, report)
        if report:
            report.write(found)
    return found


def _notices(
    model: Model, chips: InputChips, inputs: Sequence[PathLike], options: PixelOptions
) -> list[str]:
    """The notices on the inputs, without the user's folders, and on the model's examples."""
    findings = Findings(chips.notices)
    are_named = model.imagery.season or model.imagery.tabular
    shorten_paths(findings, [options.get("mask"), *(inputs if are_named else ())])
    return [*findings.notices, *_notices_on_examples(model)]


def _add_rows(
    found: Explanations, explainer: RowExplainer, chips: InputChips, shown: Sequence[int]
) -> None:
    """Explain rows of variables one by one."""
    for index in track(shown, "Explaining"):
        row = chips.source.read([index])[0, :, 0, 0]
        found.chips.append(explainer.explain(user_text(chips.names[index]), row))


def _add_chips(
    found: Explanations,
    explainer: Explainer,
    chips: InputChips,
    shown: Sequence[int],
    report: ExplanationReport | None,
) -> None:
    """Explain chips of imagery one by one, and draw their pictures."""
    model = explainer.model
    found.cell_edges = explainer.edges.tolist() if explainer.draws_heat else []
    found.dates = list(model.imagery.season.dates) if model.imagery.season else []
    for index in track(shown, "Explaining"):
        given = ModelInput.read(model, chips.source, index)
        found.chips.append(explainer.explain(user_text(chips.names[index]), given))
        chip = given.pixels[:, shown_span(model), shown_span(model)]
        found._pictures.chips.append(Image.fromarray(model.imagery.picture(chip)))
        if report:
            report.add(found.chips[-1], found._pictures.chips[-1])


def _add_means(
    found: Explanations, explainer: Explainer | RowExplainer, chips: InputChips
) -> list[int]:
    """Add what holds for all samples. Returns the chips to explain one by one."""
    model = explainer.model
    if len(chips.rows) == 1:
        return chips.rows
    by_class = rows_by_prediction(model, chips)
    requested = [model.classes.names[at] for at in explainer.requested]
    if found.importance:
        means = means_of_importance(found.importance, requested or model.classes.names)
    elif isinstance(explainer, RowExplainer):
        means = mean_changes(explainer, chips, by_class)
    else:
        means = mean_evidence(explainer, chips, by_class)
    found.overall, found.classes = means
    if absent := [name for name in requested if name not in {each.label for each in found.classes}]:
        lack = "No held-out sample is of" if found.importance else "No sample is predicted as"
        found.notices.append(f"{lack} {listed(absent)}, so there is no mean.")
    return rows_to_show(by_class, explainer.requested) if chips.drawn else chips.rows


def _on_training_rows(trained: int, rows: int) -> str:
    which = "this sample" if rows == 1 else f"{trained:,} of these {rows:,} samples"
    return (
        f"The model was trained on {which}. It may know such a sample by heart, and is then surer "
        "than of a new one, and gives every variable some credit."
    )


def _notices_on_examples(model: Model) -> list[str]:
    if model.record and model.record.examples:
        return []
    reason = "this model keeps none" if model.record else RECORD_MISSING
    if not model.imagery.tabular:
        return [f"No similar training chips are shown, since {reason}."]
    return [
        f"No similar training rows are shown, since {reason}. Changes are measured from made-up "
        "rows within each variable's range."
    ]
