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
from pyfoe.io.writing import write_colmap, write_scene, write_transforms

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
    "write_colmap",
    "write_image",
    "write_scene",
    "write_transforms",
]
