"""Redis as it is run in production, on loopback: a primary and a replica behind one address, and a cluster."""

import select
import socket
import socketserver
import tempfile
import threading
from contextlib import ExitStack, contextmanager, suppress

from tests.processes import RedisServer, eventually, free_port


class _Forward(socketserver.BaseRequestHandler):
    def handle(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.server.primary.port)) as node:
            other = {self.request: node, node: self.request}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(1 << 16):
                other[ready].sendall(data)


class Pair(socketserver.ThreadingTCPServer):
    """The address leads to the primary, as a managed service's name does. Open connections stay where they are."""

    daemon_threads = True

    def __init__(self, primary, replica):
        super().__init__(("127.0.0.1", 0), _Forward)
        self.primary, self.replica = primary, replica
        self.url = f"redis://127.0.0.1:{self.server_address[1]}"
        replica.client.replicaof("127.0.0.1", primary.port)

    def fail_over(self):
        eventually(lambda: self.replica.client.info("replication")["master_link_status"] == "up")
        eventually(lambda: self.replica.client.dbsize() >= self.primary.client.dbsize() - 10)
        self.replica.client.replicaof("NO", "ONE")
        self.primary, self.replica = self.replica, self.primary
        self.replica.client.replicaof("127.0.0.1", self.primary.port)


def _node(stack, *flags):
    folder = stack.enter_context(tempfile.TemporaryDirectory())
    return stack.enter_context(RedisServer("--dir", folder, "--repl-diskless-sync-delay", 0, *flags))


@contextmanager
def replicated_redis():
    with ExitStack() as stack:
        pair = stack.enter_context(Pair(_node(stack), _node(stack)))
        threading.Thread(target=pair.serve_forever, args=[0.05], daemon=True).start()
        stack.callback(pair.shutdown)
        yield pair


@contextmanager
def redis_cluster():
    """Two nodes, each with half of the slots."""
    with ExitStack() as stack:
        buses = free_port(), free_port()
        nodes = [_node(stack, "--cluster-enabled", "yes", "--cluster-port", bus) for bus in buses]
        for node, first in zip(nodes, (0, 8192), strict=True):
            node.client.execute_command("CLUSTER", "ADDSLOTSRANGE", first, first + 8191)
        nodes[0].client.execute_command("CLUSTER", "MEET", "127.0.0.1", nodes[1].port, buses[1])
        eventually(lambda: all(node.client.cluster("INFO")["cluster_state"] == "ok" for node in nodes))
        yield nodes
