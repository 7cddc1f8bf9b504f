"""Reading and writing pictures, captures and cameras."""

from pyfoe.io.images import (
    Picture,
    encode_image,
    image_format,
    list_images,
    read_image,
    read_picture,
    write_image,
)
from pyfoe.io.loading import load_cameras, load_scene
from pyfoe.io.photos import resample

__all__ = [
    "Picture",
    "encode_image",
    "image_format",
    "list_images",
    "load_cameras",
    "load_scene",
    "read_image",
    "read_picture",
    "resample",
    "write_image",
]
