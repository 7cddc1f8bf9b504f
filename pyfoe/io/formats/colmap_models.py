"""COLMAP's camera models, to and from a K and a `Lens`."""

from collections.abc import Sequence

import numpy as np

from pyfoe.base.errors import InputError
from pyfoe.scene.camera import Camera, checked_size, intrinsic_matrix
from pyfoe.scene.lens import Lens

# The parameters of each model, in the order of COLMAP's ids; None where pyfoe has no such lens.
MODELS = {
    "SIMPLE_PINHOLE": "f cx cy",
    "PINHOLE": "fx fy cx cy",
    "SIMPLE_RADIAL": "f cx cy k1",
    "RADIAL": "f cx cy k1 k2",
    "OPENCV": "fx fy cx cy k1 k2 p1 p2",
    "OPENCV_FISHEYE": "fx fy cx cy k1 k2 k3 k4",
    "FULL_OPENCV": "fx fy cx cy k1 k2 p1 p2 k3 d1 d2 d3",
    "FOV": None,
    "SIMPLE_RADIAL_FISHEYE": "f cx cy k1",
    "RADIAL_FISHEYE": "f cx cy k1 k2",
    "THIN_PRISM_FISHEYE": "fx fy cx cy k1 k2 p1 p2 k3 k4 s1 s2",
    "RAD_TAN_THIN_PRISM_FISHEYE": None,
    "SIMPLE_DIVISION": None,
    "DIVISION": None,
    "SIMPLE_FISHEYE": "f cx cy",
    "FISHEYE": "fx fy cx cy",
    "EUCM": None,
    "EQUIRECTANGULAR": None,
}
_TERMS = {"radial": "k", "denominator": "d", "tangential": "p", "prism": "s"}


def unsupported(model: object) -> InputError:
    return InputError(
        f"the camera model {str(model)[:40]} is not supported; pyfoe takes pinhole, radial, OpenCV "
        "and fisheye models, so calibrate with one of those, or undistort the photos first"
    )


def parameter_names(model: str) -> list[str]:
    if not (names := MODELS.get(model)):
        raise unsupported(model)
    return names.split()


def lens_from_terms(terms: dict[str, float], fisheye: bool) -> Lens:
    """The lens with coefficients named k1, d1, p1, s1 and so on. Those not given are zero."""

    def series(letter: str) -> tuple[float, ...]:
        return tuple(terms.get(f"{letter}{i + 1}", 0.0) for i in range(4 if letter in "kd" else 2))

    return Lens(**{name: series(letter) for name, letter in _TERMS.items()}, fisheye=fisheye)


def terms_of_lens(lens: Lens) -> dict[str, float]:
    """The coefficients that are not zero, named as for `lens_from_terms`."""
    return {
        f"{letter}{i + 1}": value
        for name, letter in _TERMS.items()
        for i, value in enumerate(getattr(lens, name))
        if value
    }


def camera_from_model(model: str, width: float, height: float, values: Sequence[float]) -> Camera:
    """A camera at the origin."""
    terms = dict(zip(parameter_names(model), values, strict=True))
    fx, fy = (terms["f" if "f" in terms else axis] for axis in ("fx", "fy"))
    K = intrinsic_matrix(fx, fy, terms["cx"], terms["cy"])
    return Camera(
        *checked_size(width, height), K, np.eye(4), lens_from_terms(terms, "FISHEYE" in model)
    )


def focal_and_center(camera: Camera) -> list[float]:
    """fx, fy, cx and cy, for the formats that have no place for skew."""
    (fx, skew, cx), (_, fy, cy) = camera.K[:2].tolist()
    shift = abs(skew) * camera.height / fy
    if shift > 0.01:
        raise InputError(
            f"the camera has skew, which this format cannot hold, and dropping it would move "
            f"pixels by up to {shift / 2:.2g}; keep the projection matrices instead"
        )
    return [fx, fy, cx, cy]


def model_of_camera(camera: Camera) -> tuple[str, list[float]]:
    """The simplest model that holds the camera exactly, and its parameters."""
    terms = terms_of_lens(camera.lens)
    fisheyes, others = (
        ("OPENCV_FISHEYE", "THIN_PRISM_FISHEYE"),
        ("PINHOLE", "OPENCV", "FULL_OPENCV"),
    )
    for model in fisheyes if camera.lens.fisheye else others:
        names = parameter_names(model)[4:]
        if set(terms) <= set(names):
            return model, [*focal_and_center(camera), *(terms.get(name, 0.0) for name in names)]
    raise InputError(f"no COLMAP model holds {camera.lens}; write transforms.json instead")
