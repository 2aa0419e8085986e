"""What needs no cluster. A stand-in takes Ray's place, so that a fault here could not start one."""

import socket
import sys
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from harness.runner.ray_slots import ActorLost, Cluster
from tests.support import line


@pytest.fixture
def closed_port():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield unused.getsockname()[1]


@pytest.mark.parametrize(
    ("address", "variable", "message"),
    [
        ("local", "", "zeroulp starts none"),
        ("local://", "", "zeroulp starts none"),
        ("auto", "local", "zeroulp starts none"),
        ("127.0.0.1:99999", "", "is not the address"),
        ("127.0.0.1:{port}", "", "Cannot reach a Ray cluster"),
        ("ray://127.0.0.1:{port}", "", "pip install 'ray[client]'"),
    ],
)
def test_ray_is_never_asked_for_what_is_no_running_cluster(
    zeroulp, monkeypatch, closed_port, address, variable, message
):
    monkeypatch.setitem(sys.modules, "ray", ray := Mock())
    monkeypatch.setattr("harness.runner.ray_slots.find_spec", lambda name: None)
    monkeypatch.setenv("RAY_ADDRESS", variable)

    assert message in zeroulp("run", "--case", line(), "--ray", address.format(port=closed_port), status=2).err
    assert not ray.mock_calls


@pytest.mark.slow
def test_a_lost_object_counts_as_a_lost_actor():
    errors = pytest.importorskip("ray.exceptions")
    lost = errors.ObjectLostError("00" * 28, None, "")

    for error in (lost, errors.RayTaskError("run", "", lost)):
        cluster = SimpleNamespace(ray=SimpleNamespace(exceptions=errors, get=Mock(side_effect=error)))
        with pytest.raises(ActorLost):
            Cluster.answer(cluster, "a call")
