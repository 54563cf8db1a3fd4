description: Random crops, three fine-tuned backbones and their average, as published. Needs a GPU.
views: random-crop
encode:
  - {method: finetune, backbone: vgg16.tv_in1k, size: 224, optimiser: sgd, batch_size: 16}
  - {method: finetune, backbone: mobilenetv2_100.ra_in1k, size: 224, optimiser: sgd, batch_size: 16}
  - {method: finetune, backbone: resnet50.tv_in1k, size: 224, optimiser: sgd, batch_size: 16}
classify: {method: logistic, loss: cross-entropy, penalty: 1}  # a stronger penalty leaves rare classes to the prior
fuse: {method: average, members: each-and-joined}
decide: as-trained
validation: {folds: 5, rounds: 1, holdout: 0.1}
