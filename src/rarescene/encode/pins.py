"""The exact weights of the backbones that defaults and built-in recipes name."""

from typing import NamedTuple


class Pin(NamedTuple):
    """One version of `model.safetensors` in a repository on the Hugging Face hub."""

    revision: str  # the commit
    sha256: str
    licence: str  # as that commit's model card gives it
    repository: str | None = None  # if it is not timm/NAME


PINS = {
    "convnext_tiny.fb_in22k": Pin(
        "342f2588bb2ea79d793d0712c9be16ec6ae0149a",
        "2b40f8d53b566a8c08c0c75f93ff5ac6fa33bd213afb27ee40766af7ffe5943b",
        "apache-2.0",
    ),
    "mobilenetv2_100.ra_in1k": Pin(
        "5afa12513b048c79b9147a5d210e9bdc50035481",
        "55ea4fb3a96010b933710ebf44fc965b070d5cd054d3f35e44f2d1320b4a714e",
        "apache-2.0",
    ),
    "resnet18.tv_in1k": Pin(
        "bbd144b3e5565108aad885f145491d11bc6ce807",
        "694f673df6520a3158624e8a89af086f59923ee4cd7436fe5bc3bc71d295ad81",
        "bsd-3-clause",
    ),
    "resnet50.tv_in1k": Pin(
        "78f3ecfdb38e06d9b8397f662e7ab8fee96026fa",
        "5d061a3c593d795bfe682d9b152bafbcf550579873492def3515b46db1189888",
        "bsd-3-clause",
    ),
    "vgg16.tv_in1k": Pin(
        "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
        "57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8",
        "bsd-3-clause",
    ),
    "vit_base_patch14_dinov2.lvd142m": Pin(
        "4685c99dabffe5affac90bd99dbffd25801ae58d",
        "55cbb5d887b336d430e649c277b85a1429e724871f9d02ac16203235886d8c7b",
        "apache-2.0",
    ),
    "vit_base_patch16_siglip_224.webli": Pin(
        "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
        "2c63cb7d1f2e95ba501893cbb8faeb4ea9a3af295498d35097126228659c2af8",
        "apache-2.0",
        "google/siglip-base-patch16-224",
    ),
    "vit_small_patch14_dinov2.lvd142m": Pin(
        "4610ca143709d58a633b6397a74412c2c3842454",
        "04d27f3400d059fc0cfd7d17dd1909a75bf3ea8fb3eeb48b97cb99e57ee20081",
        "apache-2.0",
    ),
}
