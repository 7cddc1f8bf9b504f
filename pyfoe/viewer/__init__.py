"""A local web page on which to walk around a scene. Needs the viewer extra."""

from pyfoe.base.errors import import_extra

import_extra("aiohttp", "viewer")

from pyfoe.viewer.server import Viewer  # noqa: E402

__all__ = ["Viewer"]
