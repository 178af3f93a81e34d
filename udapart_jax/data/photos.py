"""Photos as people save them, turned into upright 8-bit RGB.

Sizes are (height, width). Boxes are (x0, y0, x1, y1) in upright pixels, counted from 0, with x1
and y1 exclusive.
"""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pillow_heif
from jaxtyping import UInt8
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from udapart_jax.data.files import list_files
from udapart_jax.errors import InputError

Box = tuple[int, int, int, int]
Size = tuple[int, int]

MAX_PIXELS = 120_000_000
SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".heic", ".heif", ".hif", ".avif"),
    *(".tif", ".tiff", ".bmp"),
)
SHEET_MARK = b"udapart viewpoints "  # begins a contact sheet's JPEG comment
_LIKE_OURS = re.compile(r"(^|/)(exhibits/[^/]+|results\.png|[^/]*-sheet\.jpg)$")

pillow_heif.register_heif_opener()
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # MAX_PIXELS rules


def list_photos(folder: Path) -> list[str]:
    """The relative paths of the photos below `folder`, but for udapart's own pictures."""
    names = list_files(folder, SUFFIXES, skip=("masks", "overlays"))
    return [name for name in names if not (_LIKE_OURS.search(name) and _is_ours(folder / name))]


def _is_ours(path: Path) -> bool:
    """An --out may lie among the photos, and must not change them for the next command."""
    if path.parent.name == "exhibits":
        return (path.parents[1] / "run.json").exists()
    if path.name == "results.png":
        return path.with_suffix(".md").exists()
    with suppress(InputError), opened(path) as image:
        return image.info.get("comment", b"").startswith(SHEET_MARK)
    return False


@contextmanager
def opened(path: Path) -> Iterator[Image.Image]:
    """The image, not yet decoded. A failure to decode it becomes an `InputError`."""
    too_large = InputError(f"{path}: larger than the limit of {MAX_PIXELS // 10**6} megapixels")
    try:
        # Given a name, Pillow maps a plain TIFF into memory and loses its orientation.
        with path.open("rb") as file, Image.open(file) as image:
            if image.width * image.height > MAX_PIXELS:
                raise too_large
            yield image
    except Image.DecompressionBombError:
        raise too_large from None
    except UnidentifiedImageError:
        raise InputError(f"{path}: not a picture, or a damaged one") from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        cause = getattr(error, "strerror", None) or f"damaged picture: {error}"
        raise InputError(f"{path}: {' '.join(cause.split())}") from error


def photo_size(path: Path) -> Size:
    with opened(Path(path)) as image:
        return _upright_size(image)


def shrunk_size(size: Size, long_edge: int | None) -> Size:
    """`size` scaled down, never up, so that neither side exceeds `long_edge`."""
    scale = min(1, long_edge / max(size)) if long_edge else 1
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def read_photo(
    path: Path, long_edge: int | None = None, crop: Box | None = None
) -> UInt8[np.ndarray, "h w 3"]:
    """The upright photo, or its `crop`, shrunk to `long_edge`. Transparency becomes white."""
    with opened(Path(path)) as image:
        size = (crop[3] - crop[1], crop[2] - crop[0]) if crop else _upright_size(image)
        height, width = shrunk_size(size, long_edge)
        if not crop and (height, width) != size:
            # A JPEG decodes several times faster at a half, a quarter or an eighth of its size.
            # A phone's 4,032 pixels give 1,008, which is near enough to 1,024.
            image.draft(None, shrunk_size(image.size, max(1, round(0.97 * max(height, width)))))
        ImageOps.exif_transpose(image, in_place=True)
        return shrunk(as_rgb(image.crop(crop) if crop else image), size, long_edge)


def shrunk(image: Image.Image, size: Size, long_edge: int | None) -> UInt8[np.ndarray, "h w 3"]:
    """`size` is the photo's own: the image may have been decoded smaller."""
    wanted = shrunk_size(size, long_edge)[::-1]
    return np.array(image.resize(wanted, Image.Resampling.BICUBIC, reducing_gap=3))


def plain_jpeg(path: Path, long_edge: int) -> bytes | None:
    """The file's bytes, if any decoder turns them into `read_photo(path, long_edge)`."""
    with opened(path) as image:
        plain = image.format == "JPEG" and image.mode == "RGB" and _orientation(image) == 1
        if not plain or max(image.size) > long_edge:
            return None
        image.draft(None, (1, 1))
        image.load()  # only decoding shows that a file is cut short
        return path.read_bytes()


def _orientation(image: Image.Image) -> int:
    return image.getexif().get(ExifTags.Base.Orientation, 1)


def _upright_size(image: Image.Image) -> Size:
    # Pillow reports a TIFF's size upright already.
    turned = image.format != "TIFF" and _orientation(image) in (5, 6, 7, 8)
    return (image.width, image.height) if turned else (image.height, image.width)


def as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip to white
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    elif image.mode == "F":
        raise ValueError("floating-point pixels have no fixed range; save it with 8 or 16 bits")
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")
