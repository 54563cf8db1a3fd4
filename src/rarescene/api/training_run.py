"""Measuring and fitting a recipe, and writing the model with its report."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from rarescene.data.dataset import Dataset
from rarescene.data.splits import Folds, make_folds
from rarescene.evaluation.label_metrics import LabelMetrics, measure_labels
from rarescene.evaluation.metrics import Metrics, measure
from rarescene.evaluation.suspects import rank_suspects, write_suspects
from rarescene.evaluation.tradeoffs import members_beside, trade_off
from rarescene.exhibits import Exhibit
from rarescene.model.model import Model
from rarescene.model.storage import write_model
from rarescene.outputs import PathLike
from rarescene.progress import log
from rarescene.recipe.assessing import Assessment, assess, cross_validate, fit_all
from rarescene.recipe.attempts import Workbench
from rarescene.recipe.fitting import MODEL_LABELLED, Fit
from rarescene.recipe.forecast import announce_time
from rarescene.recipe.protocol import describe_protocol
from rarescene.recipe.text import to_yaml
from rarescene.recipe.verdicts import BASELINE, MODEL
from rarescene.report.evaluation import Evaluation, write_report


@dataclass(frozen=True, eq=False)
class TrainingRun:
    """A fit on all labels, and how such a fit does on samples it has not seen."""

    dataset: Dataset
    folds: Folds
    fitted: Fit
    assessment: Assessment | None

    @classmethod
    def of(cls, bench: Workbench, dataset: Dataset) -> Self:
        """Do the work."""
        samples, recipe = dataset.samples, bench.recipe
        recipe.decide.check(samples.classes)
        folds = make_folds(samples, recipe.validation.folds, bench.seed)
        announce_time(bench, samples, cross_validated=not dataset.test)
        bench.encode_frozen(samples)
        assessment = None if dataset.test else cross_validate(bench, samples, folds)
        fitted = fit_all(bench, samples, folds)
        if bench.pool:
            log.info(
                f"{fitted.tuned[MODEL_LABELLED]:,} of {len(bench.pool):,} unlabelled chips were "
                "model-labelled and learnt from."
            )
        for notice in fitted.context.notices:
            log.warning(notice)
        if dataset.test:
            assessment = assess(fitted, dataset.test)
        return cls(dataset, folds, fitted, assessment)

    @cached_property
    def metrics(self) -> dict[str, Metrics | LabelMetrics]:
        """By verdict. Empty if nothing could be measured."""
        if not self.assessment:
            return {}
        decider, unmeasured = self.fitted.bench.recipe.decide, self.assessment.unmeasured
        if self.dataset.samples.classes.several:
            scored = {name: self.assessment.scored(name) for name in self.assessment.predictions}
            figures = {name: measure_labels(each, unmeasured) for name, each in scored.items()}
            return {name: found for name, found in figures.items() if found}
        shares = self.fitted.mix if decider.shares else None
        costs = decider.cost_matrix(self.dataset.samples.classes)
        return {
            name: measure(self.assessment.scored(name), shares, unmeasured, costs)
            for name in self.assessment.predictions
        }

    def model(self) -> Model:
        """The model, with its figures."""
        if self.metrics:
            figures = self.metrics[MODEL].model_dump(mode="json")
        else:
            reason = "there are too few independent samples to both train and test on"
            classes = self.dataset.samples.classes
            unmeasured = dict.fromkeys(classes.names, reason)
            figures = dict.fromkeys((LabelMetrics if classes.several else Metrics).model_fields)
            figures |= {"intervals": {}, "classes": {}, "unmeasured": unmeasured}
        return self.fitted.model().model_copy(update={"metrics": figures})

    def write(self, model: Model, folder: Path, output: PathLike) -> None:
        """Fill the folder that will become `output`."""
        write_model(model, folder)
        for name, text in self.fitted.context.files.items():
            (folder / name).write_text(text, encoding="utf-8")
        dataset, home = self.dataset, Path(output).resolve()
        scored = self.assessment.scored() if self.assessment else None
        # With a user's test set, it is still the training labels whose mistakes do the harm.
        ranked = self.fitted.held_out if dataset.test else scored
        suspects = rank_suspects(ranked, self.fitted.mix) if ranked else []
        if ranked:
            chips_are_files = dataset.overview is None
            write_suspects(
                suspects, ranked, folder / "suspects.csv", home if chips_are_files else None
            )
        validation = self.fitted.bench.recipe.validation
        evaluation = Evaluation(
            title=home.name,
            protocol=describe_protocol(validation, dataset.samples, self.folds, dataset.test),
            dataset=dataset,
            scored=scored,
            metrics=self.metrics.get(MODEL),
            recipe_yaml=to_yaml(model.recipe),
            tuned=model.tuned,
            seed=model.seed,
            exhibits=[*self._alternatives(), *self.fitted.context.exhibits],
            suspects=suspects,
            ranked=ranked,
            notices=self.fitted.context.notices,
        )
        write_report(evaluation, folder / "report.html")

    def _alternatives(self) -> list[Exhibit]:
        others = dict(self.metrics)
        own, baseline = others.pop(MODEL, None), others.pop(BASELINE, None)
        exhibits: list[Exhibit] = [trade_off(own, baseline)] if own and baseline else []
        return [*exhibits, members_beside(own, others)] if own and others else exhibits
