"""The baseline that adaptation must beat: the same renders and network, and no pseudo-labels.

udapart run --config configs/source_only.py --photos DIR --out runs/source-only
"""


def configure(config):
    config.method = "source-only"
