import numpy as np
import pytest
import skimage.data


@pytest.fixture(params=["grey", "color"])
def photo(request):
    """A piece of a photograph that no shipped prior was trained on, as floats."""
    pixels = skimage.data.rocket()[150:246, 270:390] / 255
    return pixels if request.param == "color" else np.mean(pixels, 2)
