"""Pulumi deletes a replaced volume's attachment while it updates the server, and both write the server's labels."""

import pytest

from .programs import pool, server
from .stack import MortalSession

pytestmark = pytest.mark.http


@pytest.mark.parametrize("make", [server, pool])
def test_an_update_holds_the_lock_that_attachments_take(cloud, stack, make):
    class Probe:
        def see(self, exchange):  # on the emulator's thread
            if exchange.method == "PUT":
                lock = MortalSession.living[-1].lock("servers", exchange.path.rpartition("/")[2])
                free.append(lock.acquire(blocking=False))

    free = []
    stack.up(make())
    cloud.witness = Probe()
    try:
        stack.up(make(labels={"team": "ml"}))
    finally:
        cloud.witness = None
    assert set(free) == {False}
