"""The published settings on ResNet-50, for an accelerator with less memory.

udapart run --config configs/paper_resnet50.py --photos DIR --out runs/paper-resnet50
"""

PRESET = "paper"


def configure(config):
    config.model.backbone = "resnet50"
