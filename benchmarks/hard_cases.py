"""How a run copes with close-ups, pairs of vehicles, bystanders and photos with no vehicle.

    python benchmarks/hard_cases.py RUN DATA LABEL_MAP

The cases are cut from the labelled photos. Those with no vehicle are scikit-image's samples.
"""

import sys

import numpy as np
from PIL import Image
from skimage import data as samples

import udapart_jax
from udapart_jax.data.formats import open_data
from udapart_jax.data.label_map import load_label_map
from udapart_jax.evaluation.metrics import confusion, scores

NO_VEHICLE = "astronaut brick camera chelsea coffee coins grass gravel moon page rocket text"


def box(mask, margin=0.0):
    spans = [np.flatnonzero(mask.any(axis=axis))[[0, -1]] for axis in (1, 0)]
    return tuple(
        slice(max(0, int(low - margin * (high - low))), int(high + margin * (high - low)) + 1)
        for low, high in spans
    )


def cut(case, number, rows):
    """The left or right half of the vehicle's box; with two `rows`, its upper or lower half."""
    inside = (x[box(case[1] > 0)] for x in case)
    halves = (np.array_split(x, 2, axis=1)[number % 2] for x in inside)
    return [np.array_split(x, rows)[number // 2 % rows] for x in halves]


def side_by_side(*cases):
    """Each vehicle with a little room, at one size."""
    tiles = [
        [np.asarray(Image.fromarray(x[box(case[1] > 0, 0.15)]).resize((448, 336), how))
         for x, how in zip(case, (Image.BICUBIC, Image.NEAREST), strict=True)]
        for case in cases
    ]  # fmt: skip
    return [np.hstack(layer) for layer in zip(*tiles, strict=True)]


def main(run, data, label_map):
    segmenter, data = udapart_jax.load(run), open_data(data)
    label_map = load_label_map(label_map, segmenter.parts, data.parts)
    whole = [(item.picture(), label_map.from_data[item.mask()]) for item in data.items]

    def scored(name, cases):
        masks = [result.mask for result in segmenter([picture for picture, _ in cases])]
        counts = sum(
            confusion(truth, label_map.from_model[mask], len(label_map.classes))
            for (_, truth), mask in zip(cases, masks, strict=True)
        )
        print(f"{name}: {scores(counts, label_map.classes)['miou']:.1f} mIoU")
        return zip((truth > 0 for _, truth in cases), (mask > 0 for mask in masks), strict=True)

    scraps = 0
    for truth, found in scored("whole photos", whole):
        found[box(truth, 0.3)] = False  # The labels may leave out a roof or a wing.
        scraps += found.mean() > 1e-3
    print(f"  parts far from the subject in {scraps} of {len(whole)}")
    for name, rows in (("halves", 1), ("quarters", 2)):
        scored(name, [cut(case, number, rows) for number, case in enumerate(whole)])
    pairs = list(map(side_by_side, whole[::2], whole[1::2]))
    both = sum(
        all(
            f[t].mean() > 0.8 for t, f in zip(np.hsplit(truth, 2), np.hsplit(found, 2), strict=True)
        )
        for truth, found in scored("pairs", pairs)
    )
    print(f"  both vehicles segmented in {both} of {len(pairs)}")
    others = segmenter([getattr(samples, name)() for name in NO_VEHICLE.split()])
    print(f"no vehicle: {sum(not r.mask.any() for r in others)} of {len(others)} masks are empty")


if __name__ == "__main__":
    main(*sys.argv[1:])
