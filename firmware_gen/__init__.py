"""Turn an int8 model into C sources and firmware images."""

__version__ = "0.1.0"
