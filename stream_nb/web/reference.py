"""The page that documents the HTTP API. All that it says of routes and records comes from the OpenAPI document."""

import json
import re
import shlex
from collections.abc import Iterable, Iterator
from html import escape
from typing import Any

Json = dict[str, Any]

_LIMITS = {
    "minimum": "at least {}",
    "maximum": "at most {}",
    "maxLength": "up to {} characters",
    "maxItems": "up to {} items",
}
_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>HTTP API · stream-nb</title>
<link rel="icon" href="data:,">
<link rel="stylesheet" href="static/style.css">
<header><h1>HTTP API</h1>
<nav><a href="#routes">Routes</a><a href="#records">Records</a><a href="./">Dashboard</a></nav></header>
<main class="reference">
<p>{introduction}</p>
<section id="routes"><h2>Routes</h2><p class="buttons">{contents}</p>{routes}</section>
<section id="records"><h2>Records</h2>{records}</section>
</main>
<script src="static/reference.js"></script>
</html>
"""


def reference_page(document: Json) -> str:
    operations = [
        (method.upper(), path, operation)
        for path, methods in document["paths"].items()
        for method, operation in methods.items()
    ]
    return _PAGE.format(
        introduction=_prose(document["info"]["description"]),
        contents="".join(f'<a href="#{each["operationId"]}">{method} {path}</a>' for method, path, each in operations),
        routes="".join("".join(_route(*each, document)) for each in operations),
        records="".join(_record(*each) for each in sorted(document["components"]["schemas"].items())),
    )


def _route(method: str, path: str, operation: Json, document: Json) -> Iterator[str]:
    needs_token = bool(operation.get("security", document.get("security")))
    badge = '<span class="badge">needs the token</span>' if needs_token else ""
    yield f'<article class="card" id="{operation["operationId"]}"><h3>{method} {path}{badge}</h3>'
    yield f"<p>{_prose(operation['description'])}</p>"
    options = ' -H "Authorization: Bearer $STREAM_NB_TOKEN"' if needs_token else ""
    if "text/event-stream" in operation["responses"]["200"]["content"]:
        options += " -N"
    if body := operation.get("requestBody", {}).get("content", {}).get("application/json"):
        yield f"<p>Body: {_type(body['schema'])}</p>"
        options += f" -d {shlex.quote(json.dumps(body['example']))}"
    yield f'<pre>curl <span class="server"></span>{path}{escape(options)}</pre>'
    if parameters := operation.get("parameters"):
        yield _table(
            ["Parameter", "Type", "Meaning"], (_field(p["name"], p["schema"], p["required"]) for p in parameters)
        )
    answers = sorted(operation["responses"].items())
    yield _table(["Status", "Body", "Meaning"], ([s, _content(a), _prose(a["description"])] for s, a in answers))
    yield "</article>"


def _record(name: str, schema: Json) -> str:
    rows = (_field(key, each, key in schema.get("required", ())) for key, each in schema["properties"].items())
    heading = f'<article class="card" id="{name}"><h3>{name}</h3><p>{_prose(schema.get("description", ""))}</p>'
    return f"{heading}{_table(['Field', 'Type', 'Meaning'], rows)}</article>"


def _field(name: str, schema: Json, required: bool) -> list[str]:
    default = "" if schema.get("default") is None else f"default: {escape(json.dumps(schema['default']))}"
    title = f"<code>{name}</code><small>{'required' if required else default}</small>"
    return [title, _type(schema), _prose(schema.get("description", ""))]


def _content(response: Json) -> str:
    [(media, content)] = response["content"].items()
    return _type(content["schema"]) if media == "application/json" else media


def _type(schema: Json) -> str:
    """
    >>> _type({"anyOf": [{"type": "array", "items": {"type": "number"}, "maxItems": 2000}, {"type": "null"}]})
    'list of number (up to 2,000 items) or null'
    """
    if name := schema.get("$ref", "").rpartition("/")[2]:
        return f'<a href="#{name}">{name}</a>'
    if "anyOf" in schema:
        return " or ".join(map(_type, schema["anyOf"]))
    if "enum" in schema:
        return ", ".join(f"<code>{escape(value)}</code>" for value in schema["enum"])
    if "items" in schema:
        text = f"list of {_type(schema['items'])}"
    elif isinstance(values := schema.get("additionalProperties"), dict):
        text = f"object of {_type(values)}"
    else:
        text = " or ".join(kind) if isinstance(kind := schema.get("type", "anything"), list) else kind
    limits = ", ".join(words.format(f"{schema[key]:,.15g}") for key, words in _LIMITS.items() if key in schema)
    return f"{text} ({limits})" if limits else text


def _table(headings: list[str], rows: Iterable[list[str]]) -> str:
    head = "".join(f"<th>{heading}</th>" for heading in headings)
    body = "".join(f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>" for row in rows)
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"


def _prose(text: str) -> str:
    return re.sub("`(.+?)`", r"<code>\1</code>", escape(text))
