"""Split one line of ARFF into values with liac-arff, also accepting the extra forms that Weka and MOA write."""

import csv
import re

import arff

from stream_nb.files.chunks import shown

QUOTED = r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+\""""

Values = list[str | None] | dict[int, str | None]  # a sparse row is a dict by attribute index; None is `?`

_BEFORE_COMMENT = re.compile(rf"""(?:[^'"%]++|{QUOTED})*+""")
_VALUE = re.compile(rf"""{QUOTED}|[^\s'"]+""")


def without_comment(line: str) -> str:
    match = _BEFORE_COMMENT.match(line)
    assert match is not None
    if line[match.end() : match.end() + 1] not in ("", "%"):
        raise ValueError("a quote is never closed")
    return match[0].strip()


def values(text: str) -> Values:
    """`text` must have no comment. MOA ends a line with a comma, and Weka allows tabs or spaces as separators."""
    if text.startswith("{") and text.endswith("}"):
        text = text[:-1].rstrip().removesuffix(",") + "}"
    elif "," in text and ("\t" not in text or "," in re.sub(QUOTED, "", text)):
        text = text.removesuffix(",")
    else:
        text = ",".join(_VALUE.findall(text))
    try:
        # The library's public reader gives up at the first bad row, and at any date.
        found: Values = arff._parse_values(text)
        if "\\u" in text:  # may spell half a surrogate pair, which cannot be encoded
            "".join(filter(None, found.values() if isinstance(found, dict) else found)).encode()
    except arff.ArffException, csv.Error, ValueError:
        raise ValueError(f"{shown(text)} is not ARFF: check its quotes, braces and backslashes") from None
    return found
