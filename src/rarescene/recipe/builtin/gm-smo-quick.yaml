description: gm-smo made small, on ResNet-18 and MobileNetV2 features. Minutes on a CPU.
extends: gm-smo
generate: {width: 32, steps: 100, target: 20}
encode:
  - {method: backbone, backbone: resnet18.tv_in1k, size: 224, pool: last, drop_stages: 0}
  - {method: backbone, backbone: mobilenetv2_100.ra_in1k, size: 224, pool: last, drop_stages: 0}
select: {population: 20, iterations: 20}
validation: {rounds: 1}
