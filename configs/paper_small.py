"""The paper's own pairing, a trained ResNet and VGG16 matching, shrunk to fit two CPU cores.

udapart compare source-only gmg --config configs/paper_small.py ...: see docs/results.md.
"""

PRESET = "paper"


def configure(config):
    config.render.update(count=2000, per_prototype=False, test_share=0.0, long_edge=320)
    config.render.style.update(width=256, height=192, free_aspect=True)
    config.model.update(backbone="resnet18", size=193, zoom=193, label_stride=2)
    config.model.head.update(width=128, rates=(2, 4, 6), decoder_width=64, dropout=0.1)
    # Pictures fill the input, so that no step is spent on padding.
    for augment in (config.source.augment, config.joint.render_augment, config.joint.augment):
        augment.update(short_edge=0, long_edge=0, scale=(0.8, 1.25))
    # Far fewer steps need higher rates.
    config.source.update(steps=1500, rate=0.05)
    config.joint.update(steps=400, batch=12, photo_batch=12, rate=0.01, schedule="poly")
