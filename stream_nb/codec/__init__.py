"""Bytes to columns and back. A bad record comes back as data, never as an exception."""
