"""The quick network, with pseudo-labels made as published: VGG16, one winner, one threshold.

udapart run --config configs/published_labels.py --photos DIR --out runs/published-labels
"""

from udapart_jax.config import resolve


def configure(config):
    paper = resolve("paper")
    config.match.update(paper.match)
    config.pseudo.update(paper.pseudo)
