"""Training the network of `lstm-gru` together with its dense layer."""

from collections.abc import Callable

import numpy as np
import torch
from torch import nn

from rarescene.encode import Encoding
from rarescene.encode.recurrent_network import RecurrentNetwork
from rarescene.method import Context
from rarescene.model.heads import Dense
from rarescene.model.network import Network
from rarescene.model.torch_network import export
from rarescene.samples import Samples
from rarescene.training.hardware import seeded
from rarescene.training.losses import Loss
from rarescene.training.pace import seconds_per_example
from rarescene.training.schedule import Schedule
from rarescene.training.supervised import TrainingTask, train
from rarescene.training.training_set import chip_examples

_VALUES_FOR_WHITENING = 2**21


def fit_network(
    create: Callable[[], RecurrentNetwork],
    schedule: Schedule,
    loss: Loss,
    dropout: float,
    samples: Samples,
    validation: Samples | None,
    context: Context,
) -> Encoding:
    """Train the network that `create` builds. Its dense layer becomes the encoding's head."""
    with seeded(context.seed):
        network = create()
        dense = nn.Linear(network.convolution.out_channels, len(samples.classes))
    objective = loss.objective(samples.counts, samples.classes)
    bands = tuple(range(network.band_count))
    task = TrainingTask(
        training=chip_examples(samples, bands, network.size),
        validation=chip_examples(validation, bands, network.size) if validation else None,
        objective=objective,
        schedule=schedule,
        seed=context.seed,
    )
    if network.whitening:
        fitting = max(_VALUES_FOR_WHITENING // (network.band_count * network.size**2), 1)
        rows = np.random.default_rng(context.seed).permutation(len(samples))[:fitting]
        network.whitening.fit(network.standard_patches(torch.from_numpy(task.training.read(rows))))
    classifier = nn.Sequential(network, nn.Dropout(dropout), dense)
    context.exhibits.append(train(classifier, task, "Training LSTM + GRU").curves())

    graph = export(network.exportable(), network.band_count, network.size)
    weights, bias = dense.weight.detach().numpy().T, dense.bias.detach().numpy()
    return Encoding(
        Network(graph=graph, bands=bands, size=network.size),
        head=Dense(weights=(weights,), biases=(bias,), mix=objective.mix),
    )


def seconds_per_chip(create: Callable[[], RecurrentNetwork], batch_size: int) -> float:
    """The measured time that one chip takes in one epoch."""
    with seeded(0):
        network = create()
    shape = (batch_size, network.band_count, network.size, network.size)
    return seconds_per_example(network, torch.zeros(shape))
