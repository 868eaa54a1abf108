"""Saving a model to a file, and loading it."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from stream_nb.errors import Refusal
from stream_nb.model.pipeline import Pipeline
from stream_nb.model.settings import ModelSettings
from stream_nb.model.storage import model_bytes, open_model


def save(model: Pipeline, path: Path, skips: Iterable[str]) -> None:
    with replacing(path) as file:
        file.write(model_bytes(model.settings, model.state, skips))


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Write a file atomically: a reader sees the old content or the new, even after a crash or an error."""
    target = path.resolve()
    draft = target.parent / f".{secrets.token_hex(8)}.part"
    try:
        if target.exists() and not target.is_file():
            raise Refusal(f"cannot write {path}: it is not a regular file; give a file's name")
        with draft.open("xb") as file:
            try:
                yield file
                file.flush()
                os.fsync(file.fileno())
                draft.replace(target)
            finally:
                draft.unlink(missing_ok=True)
    except OSError as error:
        raise Refusal(f"cannot write {path}: {error.strerror}") from None


def load(path: Path, configured: ModelSettings) -> Pipeline:
    """Uses the file's settings, overridden by each configured setting that differs from its default."""
    try:
        model = Pipeline(*open_model(path.read_bytes()))
    except OSError as error:
        raise Refusal(f"cannot read {path}: {error.strerror}") from None
    except ValueError as error:
        raise Refusal(f"{path}: {error}; `stream-nb fit` and `stream-nb model export` write models") from None
    settings = replace(model.settings, **configured.changed())
    learned, wanted = model.settings.shape(), settings.shape()
    if learned != wanted:
        names = " and ".join(name for name in learned | wanted if learned.get(name) != wanted.get(name))
        raise Refusal(f"{path} was learned with another setting of {names}: remove it from the config, or fit again")
    return Pipeline(settings, model.state)


def version(model: Pipeline) -> int:
    """A file has no offsets, so its model version is the total weight learned."""
    return round(min(float(model.statistics.weights.sum()) * model.statistics.unit, 2.0**53))
