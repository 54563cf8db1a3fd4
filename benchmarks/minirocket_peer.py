"""aeon's MiniRocket with balanced class weights, for series.py. It prints the test's labels.

It runs in an environment of its own, which has aeon and need not have rarescene.
"""

import sys

import numpy as np
from aeon.classification.convolution_based import MiniRocketClassifier

if __name__ == "__main__":
    arrays = np.load(sys.argv[1])
    model = MiniRocketClassifier(class_weight="balanced", random_state=0)
    print(*model.fit(arrays["series"], arrays["labels"]).predict(arrays["test"]))
