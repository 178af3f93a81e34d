"""The files that a model refers to. They are looked for on the local disk only."""

import os
import unicodedata
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

import numpy as np
from jaxtyping import UInt8
from PIL import Image

from udapart_jax.errors import InputError
from udapart_jax.progress import log

MAX_BYTES = 500_000_000
_TEXTURE_SIZE = 512


def read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: larger than the limit of {MAX_BYTES // 10**6} MB")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def read_text(path: Path) -> str:
    from trimesh.util import decode_text

    return decode_text(read_bytes(path), initial="utf-8-sig")


def folded(name: str) -> str:
    """The same for names that differ only in letter case or in how accents are encoded."""
    return unicodedata.normalize("NFC", name).casefold()


def find(folder: Path, relative: str) -> Path | None:
    """The file there, in any letter case: models made on Windows and macOS rely on that."""
    place = folder
    for step in PurePosixPath(relative).parts:
        if not (os.access(place, os.R_OK | os.X_OK) and place.is_dir()):
            return None
        if step != "..":
            alike = [entry.name for entry in place.iterdir() if folded(entry.name) == folded(step)]
            if not alike:
                return None
            step = step if step in alike else min(alike)
        place = place / step
    return place if place.is_file() else None


class Assets:
    """Finds one model's files and remembers them, for the cache key."""

    def __init__(self, model: Path) -> None:
        self.model = model
        self.files = [model]

    def find(self, reference: str) -> Path | None:
        for text in (reference, unquote(reference)):
            written = PurePosixPath(text.strip(' "').replace("\\", "/"))
            # A path on the artist's machine: the file usually came along under its own name.
            for relative in (str(written), written.name, f"textures/{written.name}"):
                if found := find(self.model.parent, relative):
                    self.files.append(found)
                    return found
        return None

    def get(self, reference: str) -> bytes:
        """A texture, as trimesh asks for one. In an MTL file, options may precede the name."""
        tokens = reference.split(" ")
        for start in range(len(tokens) if reference.startswith("-") else 1):
            if found := self.find(" ".join(tokens[start:])):
                return read_bytes(found)
        log.warning("%s: the texture %s is missing", self.model, reference)
        raise FileNotFoundError(reference)

    def texture(self, image: Image.Image | None) -> UInt8[np.ndarray, "h w 4"] | None:
        if image is None:
            return None
        try:
            image.thumbnail((_TEXTURE_SIZE, _TEXTURE_SIZE))
            return np.asarray(image.convert("RGBA"))
        except (OSError, ValueError, SyntaxError) as error:
            log.warning("%s: a texture is unreadable (%s)", self.model, error)
            return None
