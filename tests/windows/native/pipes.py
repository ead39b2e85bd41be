"""A server on a named pipe, for stand-ins."""

import os
import threading
from contextlib import contextmanager, suppress

import pywintypes
import win32file
import win32pipe


class Connection:
    def __init__(self, handle):
        self.handle = handle

    def read(self, count):
        data = b""
        while len(data) < count:
            data += win32file.ReadFile(self.handle, count - len(data))[1]
        return data

    def write(self, data):
        win32file.WriteFile(self.handle, data)


@contextmanager
def listening(serve, name=None):
    """Calls `serve(connection)` for one client at a time, and yields the pipe's name."""
    name = name or rf"\\.\pipe\axiowl-test-{os.urandom(8).hex()}"
    first_instance = 0x80000  # Fails if a real program has the name.
    mode = win32pipe.PIPE_ACCESS_DUPLEX | first_instance
    handle = win32pipe.CreateNamedPipe(name, mode, win32pipe.PIPE_TYPE_BYTE, 1, 4096, 4096, 0, None)
    ending = threading.Event()

    def run():
        while not ending.is_set():
            with suppress(pywintypes.error):
                win32pipe.ConnectNamedPipe(handle, None)
                if not ending.is_set():
                    serve(Connection(handle))
                    win32file.FlushFileBuffers(handle)
            win32pipe.DisconnectNamedPipe(handle)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    try:
        yield name
    finally:
        ending.set()
        while thread.is_alive():
            with suppress(OSError), open(name, "rb"):
                pass
            thread.join(0.05)
        handle.Close()
