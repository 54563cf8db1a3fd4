description: A DCGAN, AlexNet and VGG19 features, GM-SMO and an LSTM, as published. Wants a GPU.
generate: {method: dcgan, width: 1024}
encode:
  - alexnet
  - {method: backbone, backbone: vgg19.tv_in1k, size: 224, pool: last, drop_stages: 0}
select: {method: gaussian-smo, population: 50, iterations: 50}
classify: {method: lstm, loss: cross-entropy, step_length: 512, dropout: 0.4, epochs: 60}
decide: as-trained
validation: {folds: 5, holdout: 0.1}  # each fold is tested; a tenth of the rest calibrates
