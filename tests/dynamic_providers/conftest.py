import pytest

from tests.support.openapi import checked

from .cloud import open_cloud
from .wire import Wire


@pytest.fixture(scope="module")
def checked_cloud():
    with open_cloud() as cloud, checked(cloud.emulator):
        yield cloud


@pytest.fixture
def cloud(checked_cloud, request):
    checked_cloud.emulator.reset()
    # The socket costs as much as the providers do, so only the tests that are about it use it.
    checked_cloud.wire = None if request.node.get_closest_marker("http") else Wire(checked_cloud.emulator)
    return checked_cloud


@pytest.fixture
def stack(cloud):
    return cloud.stack()
