"""What all generators of chips share: their settings, and topping up the rare classes."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from pydantic import Field

from rarescene.errors import RecipeError
from rarescene.exhibits import Gallery
from rarescene.generate import Generator
from rarescene.generate.chips import PreviewChips, Softened, Synthetic, TrainedGenerator
from rarescene.generate.quality import MEASURED_CHIPS, Quality, assess, quality_table
from rarescene.generate.training_data import TURNS, ClassChips, GeneratorData
from rarescene.method import Context, Workload
from rarescene.notices import warning
from rarescene.samples import Chip, Samples

if TYPE_CHECKING:
    from rarescene.training.adversarial import AdversarialModel, AdversarialTask

# Trains a model on the current `GeneratorData` for a number of steps.
TrainFunction = Callable[["AdversarialModel", int], None]

_MOST_CHIPS = 2_000_000
_MOST_VALUES_HELD = 2**27  # 0.5 GB of chips at the generator's resolution
_PAIRS_SHOWN = 4
_RATE_TIMES_WIDTH, _HIGHEST_RATE = 0.2, 3e-3  # at a width of 1,024, about the usual 0.0002


@dataclass(frozen=True, eq=False)
class _GeneratedClass:
    """The synthetic chips of one class."""

    chips: Sequence[Chip]
    parents: np.ndarray  # a real row of the class for each
    quality: Quality
    shown: Sequence[Chip]


class TopUp(Generator):
    """Base of the generators that train a network on the samples to top up the rare classes."""

    # Classes with fewer chips are brought up to this many; by default, to the largest class.
    target: int | None = Field(default=None, ge=1, le=_MOST_CHIPS)
    width: int = Field(default=64, ge=4, le=2048)  # channels of the widest layer
    steps: int = Field(default=1000, ge=1, le=10_000_000)
    resolution: int = Field(default=64, ge=4, le=256)  # the side drawn, if the chip's is larger
    batch_size: int = Field(default=16, ge=2, le=4096)
    rate: float | None = Field(default=None, gt=0)  # by default, lower for wider networks
    turns: bool = True  # learn from turned and mirrored chips too

    needs_torch: ClassVar[bool] = True
    conditional: ClassVar[bool] = True  # one network for all classes, or else one per rare class

    @abstractmethod
    def learn(self, data: GeneratorData, train: TrainFunction) -> TrainedGenerator:
        """Build the networks from torch's seeded random numbers, and train them with `train`."""

    def shortfall(self, counts: np.ndarray) -> np.ndarray:
        """How many synthetic chips each class gets."""
        return np.where(counts > 0, np.maximum((self.target or counts.max()) - counts, 0), 0)

    def wanted(self, counts: np.ndarray, chip_size: int) -> np.ndarray:
        synthetic = self.shortfall(counts)
        enlarged = chip_size > self.resolution
        return 2 * synthetic + counts if enlarged and synthetic.any() else synthetic

    def generate(self, samples: Samples, context: Context) -> Samples:
        needs = self.shortfall(samples.counts)
        if not needs.any():
            context.notices.append(
                f"No chips were generated, as no class has fewer than "
                f"{self.target or samples.counts.max():,}. Raise generate.target to get some."
            )
            return samples
        if needs.sum() > _MOST_CHIPS:
            raise RecipeError(
                f"generate would make {needs.sum():,} chips, and the limit is {_MOST_CHIPS:,}. "
                "Set a lower generate.target."
            )
        generated = dict(self._generate_classes(samples, needs, context))
        _report(generated, context)

        chips = [chip for each in generated.values() for chip in each.chips]
        parents = np.concatenate([each.parents for each in generated.values()])
        if samples.imagery.chip_size <= self.resolution:
            return samples.plus(chips, parents)
        # Blur must say nothing about the class. Each real chip gets a blurred copy and each
        # synthetic one a repeat of a real chip, so that exactly half of every class is blurred.
        softened = Softened(samples.chips, self.resolution, samples.imagery).chips()
        repeats = [samples.chips[row] for row in parents]
        rows = np.concatenate([parents, np.arange(len(samples)), parents])
        return samples.plus([*chips, *softened, *repeats], rows)

    def seconds(self, workload: Workload) -> float:
        samples = workload.samples
        rare = int(np.count_nonzero(self.shortfall(samples.counts)))
        if not rare:
            return 0.0
        from rarescene.training.adversarial import seconds_to_train

        times: list[float] = []
        data = self._training_data(samples, [np.arange(1)])
        self._train_generator(
            data, 0, lambda model, task, _: times.append(seconds_to_train(model, task))
        )
        return sum(times) * (1 if self.conditional else rare)

    def _generate_classes(
        self, samples: Samples, needs: np.ndarray, context: Context
    ) -> Iterator[tuple[str, _GeneratedClass]]:
        from rarescene.training.adversarial import train_adversarial

        together = [np.flatnonzero(samples.counts)]
        for labels in together if self.conditional else np.flatnonzero(needs)[:, None]:
            data = self._training_data(samples, self._rows_held(samples, labels, context))
            generator = self._train_generator(data, context.seed, train_adversarial)
            digest = generator.digest()
            for class_index, class_chips in enumerate(data.classes):
                if count := int(needs[class_chips.label]):
                    name = samples.classes.names[class_chips.label]
                    statistics = class_chips.statistics
                    source = Synthetic(
                        generator, class_index, name, statistics, samples.imagery, context.seed
                    )
                    chips = source.chips(count, digest)
                    yield name, _assess_class(source, chips, class_chips, samples)

    def _rows_held(
        self, samples: Samples, labels: np.ndarray, context: Context
    ) -> list[np.ndarray]:
        """Each class's rows, shuffled. The largest classes are subsampled to bound memory."""
        imagery, counts = samples.imagery, samples.counts[labels]
        side = min(self.resolution, imagery.chip_size)
        room, most = _MOST_VALUES_HELD // (len(imagery.bands) * side**2), int(counts.max())
        while most > 1 and np.minimum(counts, most).sum() > room:
            most = most * 9 // 10
        if most < counts.max():
            names = ", ".join(samples.classes.names[label] for label in labels[counts > most])
            context.notices.append(
                f"To bound its memory, the generator learns from {most:,} chips each of: {names}."
            )
        rng = np.random.default_rng(context.seed)
        return [rng.permutation(np.flatnonzero(samples.targets[:, k]))[:most] for k in labels]

    def _training_data(
        self, samples: Samples, rows_by_class: Sequence[np.ndarray]
    ) -> GeneratorData:
        size = samples.imagery.chip_size
        side = min(self.resolution, size)
        classes = [ClassChips.read(samples, rows, side) for rows in rows_by_class]
        # A turn would move the labelled centre pixel of a chip whose side is even.
        turnable = self.turns and (samples.imagery.unit == "scene" or size % 2 == 1)
        what = "chips" if self.conditional else samples.classes.names[classes[0].label]
        return GeneratorData(classes, TURNS if turnable else 1, f"Learning to generate {what}")

    def _train_generator(
        self,
        data: GeneratorData,
        seed: int,
        run: Callable[["AdversarialModel", "AdversarialTask", str], None],
    ) -> TrainedGenerator:
        from rarescene.training.adversarial import AdversarialTask
        from rarescene.training.hardware import seeded

        training = data.training_set()
        rate = self.rate or min(_RATE_TIMES_WIDTH / self.width, _HIGHEST_RATE)

        def train(model: "AdversarialModel", steps: int) -> None:
            run(model, AdversarialTask(training, steps, self.batch_size, rate, seed), data.title)

        with seeded(seed):
            return self.learn(data, train)


def _assess_class(
    source: Synthetic, chips: Sequence[Chip], class_chips: ClassChips, samples: Samples
) -> _GeneratedClass:
    small = source.small(range(min(len(chips), MEASURED_CHIPS)))
    quality = assess(class_chips.statistics.standardise(small), class_chips.values)
    first = chips[:_PAIRS_SHOWN]
    preview = PreviewChips(
        small[: len(first)].copy(), [chip.name for chip in first], samples.imagery
    )
    shown = []
    for chip, nearest in zip(first, quality.nearest, strict=False):
        shown += [replace(chip, source=preview), samples.chips[class_chips.rows[nearest]]]
    return _GeneratedClass(chips, np.resize(class_chips.rows, len(chips)), quality, shown)


def _report(generated: dict[str, _GeneratedClass], context: Context) -> None:
    gallery = Gallery(
        title="Synthetic chips",
        caption="In pairs: a synthetic chip, and then the real training chip of its class that is "
        "nearest to it, turned any way. The synthetic chips are the first made, not the best.",
        rows={name: each.shown for name, each in generated.items()},
    )
    qualities = {name: each.quality for name, each in generated.items()}
    context.exhibits += [gallery, quality_table(qualities)]
    faulty = [f"{name} ({', '.join(q.faults())})" for name, q in qualities.items() if q.faults()]
    if faulty:
        context.notices.append(
            warning(f"The synthetic chips of some classes are poor: {'; '.join(faulty)}.")
        )
