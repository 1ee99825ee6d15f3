"""Listens on ports of the sandbox's own loopback, hands those sockets to upnotch's relay, and becomes the command.

Usage: ports.py SOCKET PORT,PORT... COMMAND...

The sandbox has a network of its own, so a port can be opened only from inside. The relay, outside, accepts the
connections and passes them on to the real service, such as a database. SOCKET is the number of an inherited descriptor
that leads to the relay.
"""

import os
import socket
import sys


def main() -> None:
    with socket.socket(fileno=int(sys.argv[1])) as channel:
        for port in map(int, filter(None, sys.argv[2].split(","))):
            listeners = [socket.create_server(("127.0.0.1", port), backlog=socket.SOMAXCONN)]
            # A client may take `localhost` for ::1, where the kernel has IPv6.
            if socket.has_dualstack_ipv6() and _has_loopback_v6():
                listeners.append(socket.create_server(("::1", port), family=socket.AF_INET6, backlog=socket.SOMAXCONN))
            for listener in listeners:
                socket.send_fds(channel, [b"."], [listener.fileno()])
    os.execv(sys.argv[3], sys.argv[3:])


def _has_loopback_v6() -> bool:
    with open("/proc/net/if_inet6") as addresses:
        return bool(addresses.read())


if __name__ == "__main__":
    main()
