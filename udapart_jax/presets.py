"""The presets. `quick` spells out every setting; the others are changes to it."""

from typing import Any

_DINO = {"backbone": "dinov2-small", "layers": (9, 12), "size": 308}
_FLIP = {
    "short_edge": 0,
    "long_edge": 0,
    "flip": 0.5,
    "scale": (1.0, 1.0),
    "stretch": 0.0,
    "rotation": 0.0,
    "colour": 0.0,
    "blur": 0.0,
    "noise": 0.0,
}
_MILD = {**_FLIP, "colour": 0.2, "blur": 1.0, "noise": 0.02}
_FRESH = {**_MILD, "scale": (0.8, 1.25), "stretch": 0.2, "rotation": 8.0, "colour": 0.4}
_STRONG = {"stretch": 0.2, "rotation": 15.0, "colour": 0.4, "blur": 2.0, "noise": 0.08}
_TRAINING = {"optimiser": "adamw", "schedule": "cosine", "weight_decay": 0.05, "backbone_rate": 1.0}

QUICK: dict[str, Any] = {
    "seed": 0,
    "method": "gmg",
    "precision": "auto",
    "subjects": "prominent",
    "least_likeness": 0.5,
    "checkpoint_every": 200,
    "log_every": 20,
    "profile_steps": 0,
    "tensorboard": True,
    "weights": dict.fromkeys(
        ("resnet18", "resnet50", "resnet101", "vgg16", "dinov2-small", "dinov2-base"), ""
    ),
    "photos": {"limit": 320, "long_edge": 1024},
    "render": {
        "count": 1400,
        "per_prototype": False,
        "test_share": 0.0,
        "photo_backgrounds": True,
        "long_edge": 640,
        "style": {
            "width": 448,
            "height": 320,
            "free_aspect": True,
            "distant": 0.2,
            "close_ups": 0.16,
            "bystanders": 0.45,
            "hidden": 0.06,
            "pairs": 0.08,
            "empty": 0.03,
            "margin": 0.1,
        },
    },
    "stand_in": {"count": 160},
    "model": {
        **_DINO,
        "frozen": True,
        "label_stride": 4,
        "zoom": 448,
        "head": {
            "neck": 128,
            "width": 64,
            "rates": (1, 3, 6),
            "sub_cells": 2,
            "fine_width": 16,
            "decoder_width": 48,
            "decoder_kernels": (3,),
            "norm": "group",
            "feature_dropout": 0.3,
            "dropout": 0.0,
        },
    },
    "locate": {**_DINO, "threshold": 0.7},
    "match": {
        **_DINO,
        "azimuths": 12,
        "elevations": (),
        "centre": True,
        "min_score": -1.0,
        "min_resemblance": 0.6,
        "search": {
            "steps": 50,
            "rate": 0.02,
            "bending": 0.1,
            "keep": 5,
            "prune": ((5, 12),),
        },
    },
    "pseudo": {
        "percentile": 5.0,
        "per_part": True,
        "fuse": 0.85,
        "balance": 1.0,
        "few_photos": 30,
        "snap": 1,
        "second_look": 448,
        "whole": True,
    },
    "source": {
        **_TRAINING,
        "steps": 1400,
        "epochs": 0,
        "rare_parts": 0.7,
        "batch": 12,
        "rate": 2e-3,
        "draws": 1,
        "augment": _MILD,
    },
    "joint": {
        **_TRAINING,
        "steps": 500,
        "batch": 6,
        "rate": 4e-3,
        "draws": 0,
        "photo_batch": 6,
        "weight": 1.0,
        "weight_with_viewpoints": 1.0,
        "teacher_decay": 0.99,
        "render_augment": _MILD,
        "augment": _FRESH,
    },
    "source_only": {"continues": True},
    "self_training": {"threshold": 0.9, "mixed": 0.3, "masked": 0.1, "mask": 0.3, "blocks": 11},
    "crst": {"rounds": 2, "portion": 0.95, "growth": 0.02, "most": 0.98, "regulariser": 0.02},
    "adversarial": {"weight": 2e-4, "rate": 1e-4, "width": 16},
    "bdl": {"loops": 1, "threshold": 0.6},
    "translator": {"steps": 150, "batch": 2, "rate": 5e-4, "size": 112, "width": 8, "blocks": 2},
    "cag": {"rounds": 2, "margin": 2.5, "threshold": 0.6, "distance": 7.0},
    "ccssl": {
        **{"rounds": 2, "portion": 0.95, "growth": 0.02, "most": 0.98, "weight": 1.0, "views": 2},
        "checks": {"scale": (0.75, 1.25), "rotation": 15.0, "colour": 0.4},
        "augment": {**_FLIP, **_STRONG, "scale": (0.75, 1.25)},
    },
    "viewpoint": {
        **{**_DINO, "layers": (12,), "size": 224, "renders": 1200, "penalty": 3.0},
        **{"features": "hog", "clusters": 20, "cost": 1e-5, "dimensions": 64},
    },
}

# A pretrained transformer forgets what it knew unless it learns far more slowly than a new head.
_GENTLY = {"rate": 1e-3, "backbone_rate": 0.01}

BEST: dict[str, Any] = {
    "photos.limit": 10**9,
    "render": {"count": 8000, "long_edge": 896, "style": {"width": 640, "height": 448}},
    "model": {"backbone": "dinov2-base", "frozen": False, "size": 448, "zoom": 644},
    "model.label_stride": 2,
    "model.head": {"neck": 256, "width": 128, "decoder_width": 96, "fine_width": 32},
    "model.head.decoder_kernels": (3, 3),
    "pseudo.second_look": 644,
    "source": {**_GENTLY, "steps": 3000, "batch": 32, "augment": _FRESH},
    "joint": {**_GENTLY, "steps": 2000, "batch": 16, "photo_batch": 16, "render_augment": _FRESH},
}

_STRONG_RENDERS = {**_STRONG, "long_edge": 800, "scale": (0.5, 2.0)}
_SGD = {"optimiser": "sgd", "weight_decay": 1e-4}

PAPER: dict[str, Any] = {
    "least_likeness": 0.0,
    "photos.limit": 10**9,
    "render.count": 8000,
    "render.per_prototype": True,
    "render.test_share": 0.25,
    "render.photo_backgrounds": False,
    "render.long_edge": 800,
    "render.style": {
        "width": 2048,
        "height": 1024,
        "free_aspect": False,
        "close_ups": 0.08,
        "bystanders": 0.0,
        "hidden": 0.0,
        "empty": 0.0,
    },
    "model": {
        "backbone": "resnet101",
        "size": 513,
        "frozen": False,
        "zoom": 513,
        "label_stride": 1,
    },
    "model.head": {
        "neck": 0,
        "width": 256,
        "rates": (6, 12, 18),
        "sub_cells": 1,
        "fine_width": 48,
        "decoder_width": 256,
        "decoder_kernels": (3, 3),
        "norm": "batch",
        "feature_dropout": 0.0,
        "dropout": 0.5,
    },
    "match": {"backbone": "vgg16", "size": 224, "centre": False, "min_resemblance": -1.0},
    "match.search": {"bending": 0.0, "keep": 1, "prune": ()},
    "pseudo": {
        "percentile": 60.0,
        "per_part": False,
        "fuse": 0.0,
        "balance": 0.0,
        "few_photos": 0,
        "snap": 0,
        "second_look": 0,
        "whole": False,
    },
    "source": {
        **_SGD,
        "schedule": "poly",
        "rate": 0.007,
        "steps": 0,
        "epochs": 50,
        "rare_parts": 0.0,
    },
    "source.augment": {**_FLIP, "long_edge": 800, "scale": (0.5, 2.0)},
    "joint": {**_SGD, "schedule": "constant", "rate": 2.5e-4, "steps": 10_000, "weight": 0.1},
    "joint.batch": 12,
    "joint.photo_batch": 12,
    "joint.render_augment": _STRONG_RENDERS,
    "joint.augment": {**_FLIP, "short_edge": 224, "scale": (0.5, 2.0)},
    "joint.teacher_decay": 0.999,
    "source_only.continues": False,
    "self_training": {"threshold": 0.968, "mixed": 1.0, "masked": 1.0, "mask": 0.7, "blocks": 8},
    "crst": {"rounds": 4, "portion": 0.2, "growth": 0.05, "most": 0.5, "regulariser": 0.1},
    "adversarial": {"weight": 1e-3, "width": 64},
    "bdl": {"loops": 2, "threshold": 0.9},
    "translator": {
        "steps": 20_000,
        "batch": 4,
        "rate": 2e-4,
        "size": 452,
        "width": 64,
        "blocks": 9,
    },
    "cag": {"rounds": 3, "threshold": 0.95},
    "ccssl": {"rounds": 6, "portion": 0.2, "growth": 0.2, "most": 0.8, "views": 4},
    "ccssl.checks.rotation": 30.0,
    "ccssl.augment": _STRONG_RENDERS,
}

_TINY = {"backbone": "tiny", "layers": (1, 2), "size": 56}

SMOKE: dict[str, Any] = {
    "checkpoint_every": 5,
    "log_every": 5,
    "photos": {"limit": 16, "long_edge": 128},
    "render": {"count": 10, "style": {"width": 96, "height": 64}},
    "stand_in.count": 5,
    "model": {**_TINY, "zoom": 70},
    "model.head": {"neck": 16, "width": 8, "rates": (2,), "fine_width": 8, "decoder_width": 8},
    "locate": {**_TINY, "threshold": -1.0},
    "match": {**_TINY, "azimuths": 4, "min_resemblance": -1.0},
    "match.search": {"steps": 4, "keep": 2, "prune": ((2, 4),)},
    "pseudo.second_look": 70,
    "source": {"steps": 10, "batch": 4},
    "joint": {"steps": 10, "batch": 4, "photo_batch": 4},
    "tensorboard": False,
    "adversarial.width": 8,
    "translator": {"steps": 5, "batch": 4, "size": 28, "blocks": 1},
    "ccssl.views": 1,
    "viewpoint": {**_TINY, "renders": 24, "dimensions": 8},
}

PRESETS = {"quick": {}, "best": BEST, "paper": PAPER, "smoke": SMOKE}
