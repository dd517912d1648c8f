"""The character sets of HTTP bodies and headers."""

import codecs
import re

_CHARSET = re.compile(r";\s*charset=\"?([\w.:-]+)", re.IGNORECASE | re.ASCII)
# Python knows these as codecs, but they are not character sets, and some take quadratic time.
_NOT_CHARSETS = ("idna", "punycode", "unicode-escape", "raw-unicode-escape")


def charset_of(content_type: str) -> str | None:
    declared = _CHARSET.search(content_type)
    if not declared:
        return None
    try:
        name = codecs.lookup(declared[1]).name
        " ".encode(name)  # Raises for codecs that are not for text, such as zlib.
    except (LookupError, ValueError):
        return None
    return None if name in _NOT_CHARSETS else name


def decode_text(data: bytes, content_type: str) -> str:
    charset = charset_of(content_type) or ("utf-8" if "json" in content_type.lower() else None)
    if charset:
        return well_formed(data.decode(charset, "replace"))
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("latin-1")


def well_formed(text: str) -> str:
    return text.encode(errors="replace").decode()
