"""The receiver's sockets. They open before anything slow is imported, so that the engine can start at once."""

import socket


def listen(port: int) -> socket.socket:
    return socket.create_server(("127.0.0.1", port), backlog=512)


def listen_anywhere(wanted: int) -> socket.socket:
    try:
        return listen(wanted)
    except OSError:
        return listen(0)
