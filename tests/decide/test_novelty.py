import numpy as np

from tests.fits import fitted, pixels_of
from tests.synthetic import make_samples, samples_of


def test_new_chips_of_every_class_are_familiar_and_others_are_not():
    model = fitted(make_samples((900, 100, 15), size=8)).model()
    new = make_samples((200, 200, 200), size=8, seed=1)
    unfamiliar = model.classify(pixels_of(new)).novelty > 1
    assert unfamiliar[new.labels == 0].mean() < 0.03
    assert unfamiliar[new.labels == 2].mean() < 0.3
    cloud = np.full((1, 3, 8, 8), 250, "float32")
    assert model.classify(cloud).novelty[0] > 2


def test_one_odd_chip_among_few_does_not_blind_the_score():
    pixels = pixels_of(samples := make_samples((40, 30), size=8))
    pixels[0] = 255
    model = fitted(samples_of(pixels, samples.labels, 2)).model()
    assert (model.classify(pixels[1:] + 40).novelty > 1).mean() > 0.9
