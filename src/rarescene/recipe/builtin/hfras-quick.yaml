description: hfras made small, with fewer solutions, copies and epochs and a narrower network.
extends: hfras
search: {solutions: 5, iterations: 3, tryout_share: 0.3}
augment: {target: 300}
encode: {channels: 64, epochs: 6, batch_size: 32}
validation: {holdout: 0.1}
