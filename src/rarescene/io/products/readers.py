"""The table of the sensors whose products are read."""

from rarescene.io.products.landsat import Landsat
from rarescene.io.products.product import ProductReader
from rarescene.io.products.sentinel2 import Sentinel2

READERS: tuple[ProductReader, ...] = (Landsat(), Sentinel2())
