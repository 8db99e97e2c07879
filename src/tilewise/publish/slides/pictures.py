"""A picture on a slide: an instructor's file, or what a plotting library drew in a notebook."""

import io
from pathlib import Path

from PIL import Image, ImageOps

from tilewise.publish.files import PublishError
from tilewise.publish.slides.model import Picture

MAX_MB = 50
_MAX_PIXELS = (2560, 1440)
"""Twice a slide. A larger picture would only make the deck slow."""


def read(path: Path, alt: str) -> Picture:
    """Returns the picture in a file."""
    if not alt.strip():
        raise PublishError(f"say what the picture shows, as in `![A die photo]({path.name})`.")
    try:
        if path.stat().st_size > MAX_MB * 10**6:
            raise PublishError(f"{path.name} is larger than {MAX_MB} MB, which is the limit.")
        return decode(path.read_bytes(), alt, path.name)
    except OSError as error:
        raise PublishError(f"{path} cannot be read: {error.strerror}.") from None


def decode(data: bytes, alt: str, name: str) -> Picture:
    """Returns the picture upright, as PNG or JPEG, and without the camera's record of the place."""
    try:
        with Image.open(io.BytesIO(data), formats=["PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF"]) as opened:
            kind = "jpeg" if opened.format in ("JPEG", "MPO") else "png"
            image = ImageOps.exif_transpose(opened).convert("RGB" if kind == "jpeg" else "RGBA")
    except Image.DecompressionBombError:
        raise PublishError(f"{name} has too many pixels. Save a smaller copy.") from None
    except (OSError, ValueError, SyntaxError):
        raise PublishError(f"{name} is not a whole PNG, JPEG, GIF or WebP picture. Save it as one.") from None
    image.thumbnail(_MAX_PIXELS)
    image.save(saved := io.BytesIO(), kind, quality=90)
    return Picture(saved.getvalue(), f"image/{kind}", image.width / image.height, alt)
