"""Turns the security settings into kafka-python's login config. No message here holds a secret or its path."""

import logging
import pkgutil
import re
import ssl
from collections.abc import Callable
from functools import partial
from typing import Any

from kafka.errors import KafkaConnectionError
from kafka.net.sasl.oauth import AbstractTokenProvider

from stream_nb.errors import Refusal
from stream_nb.settings.secrets import read_file, read_secret
from stream_nb.settings.security import SecuritySettings

# At debug level these two loggers print every request, logins included.
for _name in ("kafka.net.connection", "kafka.protocol.parser"):
    logging.getLogger(_name).addFilter(lambda record: record.levelno > logging.DEBUG)


class NoToken(KafkaConnectionError):  # type: ignore[misc]
    """No OAuth token was available. The source may recover, so the client treats this as one failed connection."""


def credentials(settings: SecuritySettings) -> dict[str, Any]:
    config: dict[str, Any] = {"security_protocol": settings.protocol, "sasl_mechanism": settings.mechanism}
    if settings.protocol.endswith("SSL"):
        config["ssl_context"] = _tls(settings)
    if settings.mechanism == "OAUTHBEARER":
        config["sasl_oauth_token_provider"] = _TokenProvider(_token_source(settings))
    elif user := settings.sasl_username:
        # SCRAM escapes these two characters (RFC 5802, section 5.1), and the client does not.
        escaped = user.replace("=", "=3D").replace(",", "=2C")
        config["sasl_plain_username"] = user if settings.mechanism == "PLAIN" else escaped
        config["sasl_plain_password"] = read_secret(settings, "sasl_password")
    return config


def _tls(settings: SecuritySettings) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = settings.ssl_check_hostname
    for name in ("ssl_cafile", "ssl_certfile", "ssl_keyfile"):  # OpenSSL would not say which one is at fault
        if (path := getattr(settings, name)) and b"-----BEGIN" not in read_file(path, name):
            raise Refusal(f"{name} is not a PEM file: convert a JKS, PKCS #12 or DER file first")
    try:
        if settings.ssl_cafile:
            context.load_verify_locations(settings.ssl_cafile)
        else:
            context.load_default_certs()
    except ssl.SSLError:
        raise Refusal("ssl_cafile holds no valid certificate: give the PEM file of the cluster's CA") from None
    if settings.ssl_certfile:
        # Always a string: given None, OpenSSL would prompt on the terminal.
        password = read_secret(settings, "ssl_password")
        try:
            context.load_cert_chain(settings.ssl_certfile, settings.ssl_keyfile, password)
        except ssl.SSLError, ValueError:
            raise Refusal(
                "cannot load the client's key: ssl_keyfile must be the key of ssl_certfile, "
                "and an encrypted key needs the right STREAM_NB_SSL_PASSWORD or ssl_password_file"
            ) from None
    return context


class _TokenProvider(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, source: Callable[[], object]) -> None:
        self._source = source

    def token(self) -> str:
        try:
            token = self._source()
        except Refusal as error:
            raise NoToken(str(error)) from None
        except Exception as error:  # its text could quote a secret
            raise NoToken(f"sasl_oauth_token_provider raised {type(error).__name__}") from None
        if not isinstance(token, str) or not re.fullmatch(r"[!-~]+", token.strip()):
            raise NoToken("the token provider or token file must give one string without spaces")
        return token.strip()


def _token_source(settings: SecuritySettings) -> Callable[[], object]:
    if settings.sasl_oauth_token_file:
        return partial(read_secret, settings, "sasl_oauth_token")
    name = str(settings.sasl_oauth_token_provider)
    try:
        source: Callable[[], object] = pkgutil.resolve_name(name)
    except Exception as error:
        raise Refusal(
            f"cannot import sasl_oauth_token_provider {name} ({type(error).__name__}): check its name and PYTHONPATH"
        ) from None
    return source
