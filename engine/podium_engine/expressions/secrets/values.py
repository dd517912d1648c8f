"""The secrets that a server knows, the value that a reference stands for, and the encodings of those values."""

import base64
import hashlib
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from urllib.parse import quote, quote_plus

from podium_engine.expressions.limits import Budget
from podium_engine.expressions.settings import MissingSetting, read_setting
from podium_engine.model.namespaces.current import api_path, prefixed
from podium_engine.model.payload import Json, decode, to_text
from podium_engine.model.secret_text import Redaction, redaction_in

# The encoding of a secret that was found as a JSON number.
NUMBER = "number"
# Separates the encodings of a redacted value that was escaped again for a later task.
_ENCODING_SEPARATOR = "--"


class MissingSecret(MissingSetting):
    pass


class Secrets(Mapping[str, str]):
    """The current secret values. A value of None means that the secret exists, but this server cannot read it.

    `former` has each name's previous values, which tasks may still return. If the values are not `complete`, as in a
    simulation, a reference to an unknown name is not an error.
    """

    def __init__(
        self, values: Mapping[str, str | None], former: Mapping[str, Sequence[str]] = {}, *, complete: bool = True
    ) -> None:
        self._values = values
        self._former = former
        self._is_complete = complete

    def __getitem__(self, name: str) -> str:
        if (value := self._values[name]) is None:
            raise self.unreadable(name)
        return value

    def __contains__(self, name: object) -> bool:
        return name in self._values

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def unreadable(self, name: str) -> Exception:
        return MissingSecret(f"The secret {name} cannot be read.")

    def knows_of(self, name: str) -> bool:
        """Return whether this server knows the secret's value, or knows that the secret does not exist."""
        return self._values[name] is not None if name in self._values else self._is_complete

    def every_name(self) -> list[str]:
        """Return every secret's name, including those of deleted secrets."""
        return list({**self._values, **self._former})

    def versions(self, name: str) -> list[str]:
        """Return the secret's current and previous values, newest first."""
        return [value for value in dict.fromkeys([self._values.get(name), *self._former.get(name, ())]) if value]


def as_secrets(values: Mapping[str, str]) -> Secrets:
    return values if isinstance(values, Secrets) else Secrets(values)


def name_in(reference: str) -> str:
    return reference.partition(".")[0]


def value_of(reference: str, secrets: Secrets, budget: Budget) -> Json:
    """Return the value that a reference stands for. Raise `MissingSecret` if it has none, or if it is null."""
    if redaction := redaction_in(reference):
        text = redacted_value(redaction, secrets)
        if redaction.encoding == NUMBER:
            return decode(text)
        for encoding in redaction.encoding.split(_ENCODING_SEPARATOR):
            text = ENCODINGS[encoding](text)
        return text
    value = read_setting(reference, secrets, budget)
    if value is None:
        name, _, path = reference.partition(".")
        raise MissingSecret(f"The secret {name} has no value at {path}." if name in secrets else _not_set(name))
    return value


def with_encoding(reference: str, encoding: str) -> str:
    """Return a redaction's reference with one more encoding to apply. Any other reference is returned unchanged."""
    redaction = redaction_in(reference)
    if not redaction or redaction.encoding == NUMBER:
        return reference
    return redaction._replace(encoding=redaction.encoding + _ENCODING_SEPARATOR + encoding).reference


def _not_set(name: str) -> str:
    variable = prefixed(f"CONDUCTOR_SECRET_{name}")
    return f"The secret {name} is not set. Store it with PUT {api_path()}/secrets/{name}, or set {variable}."


def redacted_value(redaction: Redaction, secrets: Secrets) -> str:
    is_known = redaction.encoding == NUMBER or all(
        each in ENCODINGS for each in redaction.encoding.split(_ENCODING_SEPARATOR)
    )
    for version in secrets.versions(redaction.name) if is_known else ():
        for text in texts_of(version)[redaction.member : redaction.member + 1]:
            if fingerprint(redaction.name, text) == redaction.fingerprint:
                return text
    if redaction.name in secrets and not secrets.knows_of(redaction.name):
        raise secrets.unreadable(redaction.name)
    raise MissingSecret(
        f"An earlier result held the secret {redaction.name}, which no longer has that value. "
        "Set that value again, or rerun the task that gave the result."
    )


@lru_cache(maxsize=4096)
def texts_of(secret: str) -> tuple[str, ...]:
    """Return the secret, followed by the strings and numbers in it if it is JSON."""
    try:
        document = decode(secret)
    except (ValueError, RecursionError):
        return (secret,)
    return (secret, *(scalars_in(document) if isinstance(document, dict | list | str) else ()))


def scalars_in(value: Json) -> Iterator[str]:
    """Yield the strings and numbers in `value`, in document order."""
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, dict | list):
            pending += reversed(item.values() if isinstance(item, dict) else item)
        elif item is not None and not isinstance(item, bool):
            yield item if isinstance(item, str) else to_text(item)


def fingerprint(name: str, text: str) -> str:
    """Return a 24-bit hash that identifies one value of a secret.

    The bits are written as `x` and `X`. Search is case-insensitive, so it cannot be used to discover them.
    """
    bits = int.from_bytes(hashlib.sha256(f"{name}.{text}".encode()).digest()[:3])
    return f"{bits:024b}".replace("0", "x").replace("1", "X")


def _html_safe_json(text: str, unsafe: str, digits: str) -> str:
    return to_text(text)[1:-1].translate({ord(each): f"\\u{ord(each):{digits}}" for each in unsafe})


def _xml(text: str, more: str = "") -> str:
    """Escape XML text. A carriage return is escaped too, since a parser would turn it into a line feed."""
    names = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "'": "&apos;"}
    return text.translate({ord(each): names.get(each, f"&#{ord(each)};") for each in "&<>\r" + more})


def _cdata(text: str) -> str:
    """Start a new CDATA section wherever `]]>` could form, including with the text on either side."""
    return re.sub(r"(?:\A\]?|\]\])(?=>)|\]\Z", r"\g<0>]]><![CDATA[", text)


def _base64(text: str, alphabet: bytes) -> str:
    return base64.b64encode(text.encode(), alphabet).decode().rstrip("=")


def _inside_base64(text: str, alphabet: bytes, offset: int) -> str:
    """Return the Base64 characters that depend only on `text`, when it starts `offset` bytes into a 3-byte group."""
    data = bytes(offset) + text.encode()
    return base64.b64encode(data, alphabet).decode()[(8 * offset + 5) // 6 : 8 * len(data) // 6]


# The common encodings of a secret. Stored redactions refer to these by name, so none may change.
ENCODINGS: dict[str, Callable[[str], str]] = {
    "plain": str,
    "trimmed": str.strip,
    "json": lambda text: to_text(text)[1:-1],
    "json-ascii": lambda text: json.dumps(text)[1:-1],
    "json-slashes": lambda text: json.dumps(text)[1:-1].replace("/", "\\/"),
    "json-go": partial(_html_safe_json, unsafe="<>&", digits="04x"),
    "json-gson": partial(_html_safe_json, unsafe="<>&='", digits="04x"),
    "json-dotnet": partial(_html_safe_json, unsafe="<>&+'`", digits="04X"),
    "url": quote,
    "url-lower": lambda text: re.sub("%..", lambda escape: escape[0].lower(), quote(text, safe="")),
    "url-component": partial(quote, safe=""),
    "url-script": partial(quote, safe="!'()*"),
    "url-form": quote_plus,
    "url-path": partial(quote, safe="/:@!$&'()*+,;="),
    "url-query": partial(quote, safe="/?:@!$&'()*+,;"),
    "hex": lambda text: text.encode().hex(),
    "hex-upper": lambda text: text.encode().hex().upper(),
    "base64": partial(_base64, alphabet=b"+/"),
    "base64url": partial(_base64, alphabet=b"-_"),
    **{f"base64-{offset}": partial(_inside_base64, alphabet=b"+/", offset=offset) for offset in range(3)},
    **{f"base64url-{offset}": partial(_inside_base64, alphabet=b"-_", offset=offset) for offset in range(3)},
    # Non-ASCII characters are encoded later, in the body's charset.
    "url-ascii": lambda text: re.sub(r"[\x00-\x7f]+", lambda found: quote_plus(found[0]), text),
    "xml": _xml,
    "xml-attribute": partial(_xml, more="\"'\t\n"),
    "xml-cdata": _cdata,
    # The way that a browser writes a field name or a file name.
    "multipart-name": lambda text: re.sub(r'["\r\n]', lambda found: quote(found[0]), text),
    "header": lambda text: re.sub(r"[\r\n\f\v]", " ", text).strip(),
}
