"""Users' files, read as events in the wire format."""

from stream_nb.files.chunks import BadRow, Chunk
from stream_nb.files.layout import Layout
from stream_nb.files.reader import read_events

__all__ = ["BadRow", "Chunk", "Layout", "read_events"]
