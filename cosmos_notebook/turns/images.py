"""Pictures at a size that every provider accepts."""

import base64
import io
import os
from pathlib import Path
from typing import Any

from .turn import Image

MAX_FILE_BYTES = 64 * 2**20
SCALED_TO = 1568
_MAX_BYTES = 3_500_000
_MAX_SIDE = 2000  # Anthropic's limit for a request with many images.


def picture(data: bytes | str) -> Image:
    """Make an Image from an image file's bytes or their base64, scaling it down if need be.

    Raises ValueError for what is no picture.
    """
    from PIL import Image as Pillow

    raw = base64.b64decode(data) if isinstance(data, str) else data
    if len(raw) > MAX_FILE_BYTES:
        raise ValueError(f"it is over {MAX_FILE_BYTES >> 20} MiB")
    try:
        with Pillow.open(io.BytesIO(raw), formats=["PNG", "JPEG", "GIF", "WEBP"]) as opened:
            mime_type = Pillow.MIME[str(opened.format)]
            is_too_large = max(opened.size) > _MAX_SIDE or len(raw) > _MAX_BYTES
            if is_too_large or mime_type == "image/mpo":  # A camera's JPEG of several frames.
                return _scaled(opened)
    except Pillow.DecompressionBombError:
        raise ValueError("it has too many pixels to open") from None
    except OSError:
        raise ValueError("it is not a PNG, JPEG, GIF or WebP image") from None
    return Image(base64.b64encode(raw).decode(), mime_type)


def _scaled(pillow_image: Any) -> Image:
    """Turn a PIL image upright and shrink it, as a PNG or, if that is too large, as a JPEG."""
    from PIL import ImageOps

    buffer = io.BytesIO()
    small = ImageOps.exif_transpose(pillow_image).convert("RGBA")
    small.thumbnail((SCALED_TO, SCALED_TO))
    small.save(buffer, "PNG")
    if buffer.tell() > _MAX_BYTES:
        buffer = io.BytesIO()
        small.convert("RGB").save(buffer, "JPEG")
    return picture(buffer.getvalue())  # It fits now, so `picture` only encodes it.


def picture_of(source: Any) -> Image:
    """Make an Image from a path, a file's bytes, an Image, a PIL image or a figure.

    Raises OSError or ValueError.
    """
    if isinstance(source, str | os.PathLike):
        with Path(source).expanduser().open("rb") as file:
            return picture(file.read(MAX_FILE_BYTES + 1))
    if isinstance(source, Image):
        return picture(source.data)
    if isinstance(source, bytes):
        return picture(source)
    if hasattr(source, "savefig"):  # A matplotlib figure.
        buffer = io.BytesIO()
        dpi = min(100, SCALED_TO / max(source.get_size_inches()))
        source.savefig(buffer, format="png", dpi=dpi, bbox_inches="tight")
        return picture(buffer.getvalue())
    if hasattr(source, "getexif"):  # A PIL image.
        return _scaled(source)
    raise ValueError("it is no path, figure or PIL image")
