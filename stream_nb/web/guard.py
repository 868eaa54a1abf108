"""The outermost middleware: checks access, adds security headers, and turns failures into responses."""

import hmac
import ipaddress
import re
from functools import lru_cache

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from stream_nb.errors import Refusal
from stream_nb.settings import Settings
from stream_nb.settings.secrets import read_secret
from stream_nb.web.metrics import count_request
from stream_nb.web.problems import Problem

SHORTEST_TOKEN = 16
POLICY = (
    b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    b"base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_ALWAYS = [(b"x-content-type-options", b"nosniff"), (b"cross-origin-resource-policy", b"same-origin")]
# These and /static/ hold no data, and the dashboard must load to ask for the token.
_OPEN = ("/", "/docs", "/healthz", "/readyz")


class Guard:
    def __init__(self, app: ASGIApp, token: bytes | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        status = 500

        async def answer(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, headers = message["status"], message.get("headers", [])
                policy = [] if b"content-security-policy" in dict(headers) else [(b"content-security-policy", POLICY)]
                message["headers"] = [*headers, *_ALWAYS, *policy]
            await send(message)

        try:
            self._admit(scope["path"], dict(scope["headers"]))
            await self._app(scope, receive, answer)
        except Problem as problem:
            await problem.response()(scope, receive, answer)
        except Refusal as refusal:
            await Problem.of_refusal(refusal).response()(scope, receive, answer)
        finally:
            count_request(scope["path"], status)

    def _admit(self, path: str, headers: dict[bytes, bytes]) -> None:
        host = headers.get(b"host", b"").lower()
        # DNS rebinding: a web page can point its own host name at loopback. A token stops that, as does this check.
        if not self._token and not _names_loopback(host):
            raise Problem("foreign", "the Host header must name loopback: use localhost, or give the server a token")
        if (origin := headers.get(b"origin")) and origin.lower() not in (b"http://" + host, b"https://" + host):
            raise Problem("foreign", "the Origin header names another site, and other web pages may not use this one")
        if path in _OPEN or path.startswith("/static/"):
            return
        if headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site"):
            raise Problem("foreign", "the request comes from another site, and other web pages may not use this one")
        if self._token:
            scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
            if scheme.lower() != b"bearer" or not hmac.compare_digest(given.strip(), self._token):
                raise Problem("no_token", "send the server's token in the header `Authorization: Bearer TOKEN`")


def is_loopback(host: str) -> bool:
    """Decided without a DNS look-up, because what a name resolves to can change."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


@lru_cache(maxsize=16)
def _names_loopback(header: bytes) -> bool:
    found = re.fullmatch(r"(?:\[([0-9a-f:]+)\]|([\w.-]+))(?::\d+)?", header.decode("latin-1"))
    return bool(found and is_loopback(found[1] or found[2]))


def read_token(settings: Settings) -> bytes | None:
    if settings.token and settings.token_file:
        raise Refusal("set only one of STREAM_NB_TOKEN and token_file")
    if settings.token is None and not settings.token_file:
        return None
    token = read_secret(settings, "token", may_be_empty=True).encode(errors="replace").strip()
    if len(token) < SHORTEST_TOKEN or not re.fullmatch(rb"[!-~]+", token):
        raise Refusal(
            f"the token needs {SHORTEST_TOKEN} or more ASCII characters, and no spaces: try `openssl rand -hex 16`"
        )
    return token
