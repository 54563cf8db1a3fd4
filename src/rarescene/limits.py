"""The largest input rarescene accepts. Past these it refuses before reading any pixels."""

MAX_IMAGE_PIXELS = 120_000_000  # of one photo; larger imagery is a raster, and is streamed
MAX_CHIP_SIZE = 1024  # pixels a side; larger photos are shrunk to this
MAX_CHIP_VALUES = 2**25  # side × side × bands
MAX_BANDS = 1024
MAX_COLUMNS = 4096  # the features of a table, which may be a field spectrum or an embedding
MAX_CLASSES = 1000
MAX_LABEL_FEATURES = 500_000  # points, polygons or rows of a table
MAX_CELL_POLYGONS = 2_000_000  # in a GeoPackage of cells, where each takes over 300 bytes
MAX_KML_BYTES = 500 * 10**6  # of a KML file, or of the KML in a KMZ file
MAX_EXPLAINED = 50  # images or places in one run of `explain`
MAX_ARCHIVE_FILES = 1_000_000
MAX_ARCHIVE_BYTES = 200 * 10**9  # once unpacked
MAX_DOWNLOAD_KM = 500  # the width or height of the area
MAX_DOWNLOAD_YEARS = 5
MAX_DOWNLOAD_SCENES = 10_000
MAX_DOWNLOAD_BYTES = 500 * 10**9  # before compression
MAX_DOWNLOAD_SIDE = 100_000  # pixels
