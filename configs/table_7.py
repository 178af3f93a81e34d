"""Table 7: real labels, from ImageNet's weights or from the renders'. See docs/experiments.md.

The paper gives no schedule for it. This is that of the renders: 50 epochs of the 538 training cars.
"""

PRESET = "paper"


def configure(config):
    config.model.zoom = 0
    config.joint.update(steps=2250, batch=6, photo_batch=6, rate=0.007, schedule="poly")
