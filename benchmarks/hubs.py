"""How often a predicted wheel surrounds its own hub, on the motorbikes of PF-WILLOW.

    udapart predict RUN PHOTOS --out PREDICTIONS
    python benchmarks/hubs.py PREDICTIONS PHOTOS

PHOTOS holds a .mat file of keypoints beside each photo; the first two are the front and back hubs.
A fork or an exhaust may cover the hub and cut the wheel in two, so the test is whether the hub lies
in the convex hull: of the whole predicted wheel, and, more strictly, of its largest piece.
"""

import json
import sys
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.io import loadmat
from scipy.ndimage import label
from skimage.morphology import convex_hull_image


def surrounds(wheel: np.ndarray, x: float, y: float) -> list[bool]:
    pieces, count = label(wheel)
    if not count:
        return [False, False]
    largest = pieces == 1 + np.bincount(pieces.ravel())[1:].argmax()
    return [convex_hull_image(mask)[round(y) - 1, round(x) - 1] for mask in (wheel, largest)]


def main(predictions: Path, photos: Path) -> None:
    parts = json.loads((predictions / "parts.json").read_text())
    for point, name in enumerate(("wheel_front", "wheel_back")):
        hits = []
        for file in sorted(photos.glob("*.mat")):
            mask = np.asarray(Image.open(predictions / "masks" / f"{file.stem}.png"))
            hub = loadmat(file)["pts_coord"][:, point]
            hits.append(surrounds(mask == parts.index(name), *hub))
        whole, largest = np.sum(hits, axis=0)
        print(f"{name}: {whole} of {len(hits)}; {largest} by its largest piece")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
