"""The registry's answers, sorted by who must act: nobody (Interruption), the user (Refusal) or a producer."""

from collections.abc import Iterator
from contextlib import contextmanager

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.error import SchemaRegistryError

from stream_nb.errors import Interruption, Refusal
from stream_nb.settings import Settings

_NO_SUCH_SCHEMA = 40403  # a proxy's 404 lacks the code, and so does a wrong path's
_PATIENCE = {"timeout": 5, "max.retries": 1, "retries.wait.ms": 100}  # the loop does the waiting


class Registry:
    """No message here quotes the registry's own, which may be a proxy's page and echo the request."""

    def __init__(self, settings: Settings) -> None:
        self._name = f"the schema registry at {settings.schema_registry_url}"
        config: dict[str, object] = {"url": settings.schema_registry_url, **_PATIENCE}
        if settings.schema_registry_username:
            config["basic.auth.user.info"] = f"{settings.schema_registry_username}:{_password(settings)}"
        if settings.schema_registry_cafile:
            config["ssl.ca.location"] = str(settings.schema_registry_cafile)
        try:
            self._client = SchemaRegistryClient(config)
        except OSError as error:
            raise Refusal(f"cannot load schema_registry_cafile ({error.strerror}): give a PEM file") from None

    def schemas(self, id: int) -> list[Schema] | None:
        """The schema, last after those that it refers to; None if a working registry has no such id."""
        with self._asking():
            try:
                schema = self._client.get_schema(id)
            except SchemaRegistryError as error:
                if error.error_code != _NO_SUCH_SCHEMA:
                    raise
                if not self._client.get_subjects(limit=1):  # as after the loss of its storage
                    raise Interruption(
                        f"{self._name} is empty, yet a record needs schema {id}: "
                        "restore it, or check schema_registry_url"
                    ) from None
                return None
            return self._with_references(schema, set())

    def register(self, subject: str, schema: Schema) -> int:
        with self._asking():
            try:
                return self._client.register_schema(subject, schema)
            except SchemaRegistryError as error:
                if error.http_status_code not in (409, 422):
                    raise
                raise Refusal(
                    f"{self._name} does not take the predictions' schema under {subject} "
                    f"(HTTP {error.http_status_code}): set another predictions_topic, or check the subject's "
                    "compatibility and mode"
                ) from None

    def close(self) -> None:
        self._client.close()

    def _with_references(self, schema: Schema, seen: set[tuple[str, int]]) -> list[Schema]:
        if not schema.schema_str:
            raise ValueError("an answer without a schema")
        found = []
        for reference in schema.references or ():
            if (version := (reference.subject or "", reference.version or 0)) not in seen:
                seen.add(version)
                found += self._with_references(self._client.get_version(*version, deleted=True).schema, seen)
        return [*found, schema]

    @contextmanager
    def _asking(self) -> Iterator[None]:
        try:
            yield
        except Refusal:
            raise
        except SchemaRegistryError as error:
            answer = f"{self._name} answered HTTP {error.http_status_code}"
            if error.http_status_code in (401, 403):
                raise Refusal(f"{answer}: check schema_registry_username, its password and its rights") from None
            raise Interruption(f"{answer}: if that lasts, check schema_registry_url") from None
        except Exception as error:  # the client passes on whatever its HTTP library or its parser raises
            setting = "cafile" if "CERTIFICATE_VERIFY_FAILED" in str(error) else "url"
            raise Interruption(
                f"{self._name} gave no usable answer ({type(error).__name__}): "
                f"if that lasts, check schema_registry_{setting}"
            ) from None


def _password(settings: Settings) -> str:
    if not (file := settings.schema_registry_password_file):
        return settings.schema_registry_password.get_secret_value() if settings.schema_registry_password else ""
    try:
        return file.read_text("utf-8-sig").rstrip("\r\n")
    except (OSError, UnicodeError):
        raise Refusal("cannot read schema_registry_password_file as UTF-8: check its path and permissions") from None
