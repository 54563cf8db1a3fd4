description: LSTM + GRU features with a genetic search for augmentation, as published. Slow.
search: {method: genetic, tryout_share: 0.15}
augment:  # every operation is off, until the search sets its five
  method: class-aware
  target: 1000
  mirror: 0
  rotate: 0
  crop: 1
  hue: 0
  saturation: 0
  value: 0
  gain: 0
  gamma: [1, 1]
encode: {method: lstm-gru, rate: 0.005}
classify: network-head
decide: as-trained
validation: {folds: 5, rounds: 1, holdout: 0.25}  # 60% to train, 20% to validate, 20% to test
