description: A random forest with SMOTE, as with scikit-learn and imbalanced-learn, on the default features.
extends: random-forest
resample: smote
