"""A real Ray cluster on loopback, without its dashboard process."""

import secrets
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress

import psutil
import pytest

# With the second variable off, Ray keeps to 127.0.0.1 and does not look for the machine's address.
LOCAL = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
NODE = {"num_gpus": 0, "object_store_memory": 10**8, "node_ip_address": "127.0.0.1", "include_dashboard": False}
QUICK_TO_NOTICE = {
    "health_check_initial_delay_ms": 0,
    "health_check_period_ms": 500,
    "health_check_failure_threshold": 4,
}

# This form of the server starts no other process, and with an address it cannot start a cluster.
CLIENT_SERVER = """
import sys
from ray.util.client.server.server import create_ray_handler, serve
server = serve("127.0.0.1", int(sys.argv[2]), create_ray_handler(sys.argv[1], None))
print("ready", flush=True)
sys.stdin.read()
"""


class LocalCluster:
    """Its head has no CPU, so work goes only to the nodes that a test adds."""

    def __init__(self, folder):
        from ray._private.node import Node
        from ray._private.parameter import RayParams

        # On a machine with a TPU, Ray would ask the cloud metadata addresses about it.
        self._start = lambda head, **options: Node(
            RayParams(**NODE, resources={"TPU": 0}, min_worker_port=0, max_worker_port=0, **options), head, False, False
        )
        self.nodes = [self._start(True, num_cpus=0, temp_dir=folder, _system_config=QUICK_TO_NOTICE)]
        self.address = self.nodes[0].gcs_address

    def add_node(self, **variables):
        """One CPU. The variables are this node's alone."""
        with pytest.MonkeyPatch.context() as patch:
            for name, value in variables.items():
                patch.setenv(name, value)
            options = {"node_manager_port": 0, "dashboard_agent_listen_port": None, "include_log_monitor": False}
            self.nodes.append(self._start(False, num_cpus=1, gcs_address=self.address, **options))
        assert_no_dashboard()
        return self.nodes[-1]

    def kill(self, node):
        self.nodes.remove(node)
        node.kill_all_processes(check_alive=False, allow_graceful=False, wait=True)

    @contextmanager
    def client_address(self):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        command = [sys.executable, "-c", CLIENT_SERVER, self.address, str(port)]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout.readline() == "ready\n"
                yield f"ray://127.0.0.1:{port}"
                assert_no_dashboard()
            finally:
                server.kill()


def assert_no_dashboard():
    commands = []
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            commands.append(" ".join(child.cmdline()))
    assert any("gcs_server" in command for command in commands)
    assert not any("dashboard.py" in command for command in commands)


@contextmanager
def local_cluster():
    # The folder holds sockets, whose paths are limited.
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as short:
        for name, value in LOCAL.items():
            patch.setenv(name, value)
        patch.setenv(
            "RAY_AUTH_TOKEN", secrets.token_hex(32)
        )  # Ray wants one, and would keep its own in the home folder
        patch.delenv("RAY_ADDRESS", raising=False)
        pytest.importorskip("ray")
        patch.setattr("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False)  # it reads the variable on import
        # That process asks the cloud metadata addresses where it runs, even with the dashboard and usage reports off.
        patch.setattr("ray._private.node.Node.start_api_server", lambda *args, **kwargs: None)
        cluster = LocalCluster(short)
        try:
            assert_no_dashboard()
            assert cluster.address.startswith("127.0.0.1:")
            yield cluster
        finally:
            for node in reversed(cluster.nodes[:]):
                cluster.kill(node)
