description: The stages of fusion, on two small backbones whose last stages train for two epochs.
extends: fusion
encode:
  - {method: finetune, backbone: mobilenetv2_100.ra_in1k, size: 128, mode: light, optimiser: sgd, batch_size: 16, epochs: 2, rate: 0.003}
  - {method: finetune, backbone: resnet18.tv_in1k, size: 128, mode: light, optimiser: sgd, batch_size: 16, epochs: 2}
