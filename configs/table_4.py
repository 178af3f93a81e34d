"""Table 4's "+ warped labels" rows: GMG with no threshold. See docs/experiments.md."""

PRESET = "paper"


def configure(config):
    config.model.zoom = 0
    config.locate.threshold = -1.0
    config.pseudo.percentile = 0.0
