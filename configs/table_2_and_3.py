"""Tables 2 and 3 of the UDA-Part paper, for one category: see docs/experiments.md.

udapart compare source-only crst bdl cag ccssl gmg --config configs/table_2_and_3.py ...
"""

PRESET = "paper"


def configure(config):
    # The published sets are cropped to their vehicle, and are predicted in one look.
    config.model.zoom = 0
    config.locate.threshold = -1.0
