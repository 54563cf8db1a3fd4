"""Measuring and fitting a recipe, and writing the model with its report."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from rarescene.datasets.dataset import Dataset
from rarescene.datasets.rasters.raster_chips import series_of
from rarescene.displayed import StoredMetrics
from rarescene.evaluation.importance import measure_importance
from rarescene.evaluation.metrics import Metrics, measure
from rarescene.evaluation.multilabel_metrics import LabelMetrics, measure_labels
from rarescene.evaluation.one_class_metrics import OneClassMetrics
from rarescene.evaluation.parcels import with_parcels
from rarescene.evaluation.scored import Scored
from rarescene.evaluation.suspects import rank_suspects, write_suspects
from rarescene.evaluation.tradeoffs import members_table, trade_off
from rarescene.evaluation.trust import with_trust
from rarescene.evaluation.verdict import NOTHING_MEASURED
from rarescene.exhibits import Exhibit
from rarescene.io.overview import ground_points
from rarescene.model.model import Model
from rarescene.model.storage import ModelFolders, new_model_folders
from rarescene.model_selection.distances import ground_beyond_tests
from rarescene.model_selection.folds import Folds, make_folds
from rarescene.outputs import PathLike
from rarescene.pipeline.adaptation import with_reference_year
from rarescene.pipeline.cross_validation import (
    HeldOutPredictions,
    cross_validate,
    predict_test_set,
    refit_on_all,
)
from rarescene.pipeline.decision_steps import BASELINE, MODEL
from rarescene.pipeline.fit_recipe import MODEL_LABELLED, FittedRecipe
from rarescene.pipeline.fit_stages import PipelineFitter
from rarescene.pipeline.protocol import describe_protocol
from rarescene.pipeline.report_map import map_for_report
from rarescene.pipeline.running_time import log_expected_time
from rarescene.pipeline.unseen_samples import circumstances_of
from rarescene.progress import log, log_notices
from rarescene.recipe.text import to_yaml
from rarescene.report.evaluation import EvaluationReport, write_model_reports
from rarescene.report.titles import title_of
from rarescene.samples import Samples


def optional_model_folders(
    output: PathLike | None, overwrite: bool, inputs: Sequence[PathLike | None]
) -> AbstractContextManager[ModelFolders | None]:
    """Open `new_model_folders`, or yield None if there is no output."""
    if output is None:
        return nullcontext()
    return new_model_folders(output, overwrite=overwrite, inputs=filter(None, inputs))


@dataclass(frozen=True, eq=False)
class TrainingRun:
    """A recipe fitted on all labels, with its predictions for held-out samples."""

    dataset: Dataset
    folds: Folds
    fitted: FittedRecipe
    tested: HeldOutPredictions | None
    unchecked: str = ""  # why overlap with earlier training data could not be ruled out, if so

    @classmethod
    def of(cls, fitter: PipelineFitter, dataset: Dataset) -> Self:
        """Fit the recipe, and measure it on the data's test set or else by cross-validation."""
        samples, recipe = dataset.samples, fitter.recipe
        recipe.decide.check(samples.classes)
        folds = make_folds(samples, recipe.validation.folds, fitter.seed)
        return cls.on_folds(fitter, dataset, samples, folds)

    @classmethod
    def on_folds(
        cls,
        fitter: PipelineFitter,
        dataset: Dataset,
        samples: Samples,
        folds: Folds,
        cross_validated: bool = True,
    ) -> Self:
        """Like `of`, for these training samples and their folds."""
        cross_validated &= not dataset.test
        log_expected_time(fitter, samples, cross_validated)
        fitter.encode_frozen(samples)
        tested = cross_validate(fitter, samples, folds) if cross_validated else None
        fitted = refit_on_all(fitter, samples, folds)
        if fitter.pool:
            log.info(
                f"{fitted.tuned[MODEL_LABELLED]:,} of {len(fitter.pool):,} unlabelled chips were "
                "model-labelled and learnt from."
            )
        log_notices(fitted.context.notices)
        if dataset.test:
            tested = predict_test_set(fitted, dataset.test)
        return cls(dataset, folds, fitted, tested)

    @cached_property
    def metrics(self) -> dict[str, Metrics | LabelMetrics]:
        """The metrics of each decision step, by its name. Empty if nothing could be measured."""
        if not self.tested:
            return {}
        decider, unmeasured = self.fitted.fitter.recipe.decide, self.tested.unmeasured
        if self.dataset.samples.classes.several:
            scored = {name: self.tested.scored(name) for name in self.tested.predictions}
            figures = {name: measure_labels(each, unmeasured) for name, each in scored.items()}
            return {name: found for name, found in figures.items() if found}
        shares = self.fitted.mix if decider.shares else None
        costs = decider.cost_matrix(self.dataset.samples.classes)
        return {
            name: measure(self.tested.scored(name), shares, unmeasured, costs)
            for name in self.tested.predictions
        }

    @cached_property
    def _model_metrics(self) -> Metrics | LabelMetrics | OneClassMetrics | None:
        """The metrics of the model itself, with the statement of how far they can be trusted."""
        if not self.metrics:
            return None
        dataset, metrics, beyond = self.dataset, self.metrics[MODEL], 0.0
        if dataset.overview and not dataset.test:
            ground = ground_points(dataset.overview)
            beyond = ground_beyond_tests(dataset.samples, self.folds, ground)
        if isinstance(metrics, Metrics) and self.tested:
            metrics = with_parcels(metrics, self.tested.scored(), self.fitted.mix)
            held, seed = self.tested, self.fitted.fitter.seed
            importance = measure_importance(held.samples, held.folds, seed, dataset.samples)
            metrics = metrics.model_copy(update={"importance": importance})
        circumstances = circumstances_of(dataset, self.unchecked, beyond)
        return with_trust(metrics, circumstances)

    @cached_property
    def _fitted_model(self) -> Model:
        return self.fitted.model()

    @property
    def _scored(self) -> Scored | None:
        return self.tested.scored() if self.tested else None

    @property
    def _ranked(self) -> Scored | None:
        """The samples among which wrong labels are sought. With a user's test set, it is still the
        training labels whose mistakes do the harm."""
        return self.fitted.held_out if self.dataset.test else self._scored

    def model(self) -> Model:
        """The fitted model, with its metrics."""
        if self._model_metrics:
            figures = self._model_metrics.model_dump(mode="json")
        else:
            reason = "there are too few independent samples to both train and test on"
            classes = self.dataset.samples.classes
            unmeasured = dict.fromkeys(classes.names, reason)
            figures = dict.fromkeys((LabelMetrics if classes.several else Metrics).model_fields)
            del figures["colours"]
            figures |= {"intervals": {}, "classes": {}, "unmeasured": unmeasured}
            figures["verdict"] = list(NOTHING_MEASURED)
        stored = StoredMetrics(figures, self._fitted_model.classes.colours)
        model = self._fitted_model.model_copy(update={"metrics": stored})
        series = series_of(self.dataset.samples)
        return with_reference_year(model, series) if series else model

    def write(self, model: Model, folders: ModelFolders, title: str | None = None) -> None:
        """Store the model and its report. Files that show training samples go to the record
        folder."""
        folders.write(model)
        for name, text in self.fitted.context.files.items():
            (folders.model / name).write_text(text, encoding="utf-8")
        dataset, scored, ranked = self.dataset, self._scored, self._ranked
        suspects = rank_suspects(ranked, self.fitted.mix) if ranked else []
        if ranked:
            home = folders.final_record if dataset.overview is None else None
            write_suspects(suspects, ranked, folders.record / "suspects.csv", home)
        validation = self.fitted.fitter.recipe.validation
        evaluation = EvaluationReport(
            title=title or title_of(dataset, ()),
            protocol=describe_protocol(validation, dataset.samples, self.folds, dataset.test),
            dataset=dataset,
            scored=scored,
            metrics=self._model_metrics,
            recipe_yaml=to_yaml(model.recipe),
            tuned=model.tuned,
            seed=model.seed,
            exhibits=[*self._alternatives(), *self.fitted.context.exhibits],
            suspects=suspects,
            ranked=ranked,
            notices=self.fitted.context.notices,
            class_map=map_for_report(model, dataset),
            shares_given=bool(self.fitted.fitter.recipe.decide.shares),
        )
        write_model_reports(evaluation, folders.model, folders.record, folders.final_record.name)

    def _alternatives(self) -> list[Exhibit]:
        """The report's tables that compare the model with its baseline and with single members."""
        others = dict(self.metrics)
        own, baseline = others.pop(MODEL, None), others.pop(BASELINE, None)
        exhibits: list[Exhibit] = [trade_off(own, baseline)] if own and baseline else []
        return [*exhibits, members_table(own, others)] if own and others else exhibits
