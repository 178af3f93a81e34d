"""The paper's set: 8,000 renders of each model at 2048×1024, split 3:1 into train/ and test/.

udapart render --config configs/paper_renders.py --category car --out renders/car
"""

PRESET = "paper"


def configure(config):
    # The vehicle is always whole, as in the published renders.
    config.render.style.close_ups = 0.0
