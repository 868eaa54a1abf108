"""Reads Kafka's responses from a socket without copies. The client reads 4 KiB at a time, and makes seven."""

import socket
import ssl

import numpy as np

MAX_FRAME_BYTES = 256 << 20
_WORTH_A_VIEW = 64 << 10


class Frame:
    """One response, with the file methods that the client's decoder calls."""

    def __init__(self, size: int) -> None:
        self.view, self.at = np.empty(size, np.uint8).data, 0

    def read(self, size: int | None = None) -> bytes | memoryview:
        if size is None:
            return self.view[self.at :]
        self.at += size
        return bytes(self.view[self.at - size : self.at])

    def seek(self, at: int) -> None:
        self.at = at

    def tell(self) -> int:
        return self.at


def bytes_or_view(part: memoryview) -> bytes | memoryview:
    """A large part of a Frame stays where it is. Other consumers in the process get bytes, as they always do."""
    return part.toreadonly() if len(part) >= _WORTH_A_VIEW and isinstance(part.obj, np.ndarray) else bytes(part)


class FrameReader:
    def __init__(self) -> None:
        self._frame, self._is_size = Frame(4), True

    def receive(self, connection: socket.socket) -> list[Frame]:
        """The frames that can be completed without waiting. Raises OSError if the connection is broken."""
        frames: list[Frame] = []
        while True:
            frame = self._frame
            try:
                received = connection.recv_into(frame.view[frame.at :])
            except BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError:
                return frames
            if not received:
                raise ConnectionError("the broker closed the connection")
            frame.at += received
            if frame.at < len(frame.view):
                continue
            frame.at = 0
            size = int.from_bytes(frame.view) if self._is_size else 4
            if not 0 < size <= MAX_FRAME_BYTES:
                raise ConnectionError(f"the broker announced a response of {size:,} bytes")
            if not self._is_size:
                frames.append(frame)
            self._frame, self._is_size = Frame(size), not self._is_size
