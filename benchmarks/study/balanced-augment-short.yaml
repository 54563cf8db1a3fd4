description: balanced-augment with 300 copies a class for 5 epochs.
extends: balanced-augment
augment: {target: 300}
encode: {epochs: 5}
