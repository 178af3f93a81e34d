"""Masks as COCO polygons, one for each piece of a part, which annotation tools can edit."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, UInt8
from scipy.ndimage import find_objects, label
from scipy.spatial import KDTree
from skimage.measure import approximate_polygon, find_contours

TOLERANCE = 0.6  # pixels that an edge may stray, at a long edge of 500; more in larger photos
LEAST_PIXELS = 4

Ring = Float[np.ndarray, "n 2"]  # closed: the last point is the first


def document(
    photos: Sequence[tuple[str, tuple[int, ...], list[dict[str, Any]]]], parts: Sequence[str]
) -> dict[str, Any]:
    """From each photo's name, (height, width) and `regions`."""
    found = [r | {"image_id": n} for n, (_, _, own) in enumerate(photos, 1) for r in own]
    return {
        "info": {"description": "Predicted by udapart"},
        "licenses": [],
        "categories": [{"id": n, "name": name} for n, name in enumerate(parts) if n],
        "images": [
            {"id": n, "file_name": name, "height": height, "width": width}
            for n, (name, (height, width), _) in enumerate(photos, 1)
        ],
        "annotations": [region | {"id": n} for n, region in enumerate(found, 1)],
    }


def regions(mask: UInt8[np.ndarray, "h w"]) -> Iterator[dict[str, Any]]:
    tolerance = TOLERANCE * max(1, max(mask.shape) / 500)
    for part, extent in enumerate(find_objects(mask), 1):
        if extent is None:
            continue
        pieces, _ = label(mask[extent] == part)
        for number, box in enumerate(find_objects(pieces), 1):
            piece = pieces[box] == number
            if (area := int(piece.sum())) < LEAST_PIXELS:
                continue
            top, left = extent[0].start + box[0].start, extent[1].start + box[1].start
            outline = _outline(piece, tolerance)[:-1] + np.array([left, top])
            yield {
                "category_id": part,
                "segmentation": [outline.ravel().tolist()],
                "bbox": [left, top, *piece.shape[::-1]],
                "area": area,
                "iscrowd": 0,
            }


def _outline(piece: Bool[np.ndarray, "h w"], tolerance: float) -> Ring:
    """COCO has no holes, so each is joined to the outside by a seam of no width."""

    def simplified(ring: Ring) -> Ring:
        fewer = approximate_polygon(ring, tolerance)
        return (fewer if len(fewer) > 4 else ring)[:, ::-1] - 0.5

    outline, *holes = map(simplified, find_contours(np.pad(piece, 1), 0.5))
    for hole in holes:
        at = KDTree(outline).query(hole[0])[1]
        outline = np.concatenate([outline[: at + 1], hole, outline[at:]])
    return outline
