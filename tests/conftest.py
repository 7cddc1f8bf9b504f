import pytest
from hypothesis import settings

from pyfoe import kernels

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(params=kernels.available())
def build(request):
    """Run the test once with each instruction-set build that this machine has."""
    before = kernels.active
    kernels.select(request.param)
    yield request.param
    kernels.select(before)


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYFOE_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
