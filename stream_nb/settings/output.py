"""What a prediction holds: the `[output]` table of the config file."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from stream_nb.data.events import MAX_NAME_LENGTH


def _names(given: object) -> tuple[str, ...]:
    if isinstance(given, list | tuple) and all(type(n) is str and 0 < len(n) <= MAX_NAME_LENGTH for n in given):
        return tuple(dict.fromkeys(given))
    raise ValueError('write a list of features\' names, such as ["customer", "amount"]')


class Output(BaseModel):
    """docs/records.md describes each setting."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    keep: Annotated[tuple[str, ...], BeforeValidator(_names)] = ()
    top: Annotated[int, Field(gt=0, strict=True)] | None = None
