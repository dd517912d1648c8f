"""Finding the ? placeholders of a Postgres statement. Nothing in a string, a quoted name or a comment is one."""

import re

from podium_engine.plugin import TaskFailed

_TOKEN = re.compile(
    r"""
      [eE]'(?:[^'\\]|\\.|'')*+'? | '[^']*'? | "[^"]*"? | --[^\n\r]*
    | (?P<dollar_quote>\$(?:[^\W\d]\w*)?\$)
    | (?P<comment>/\*)
    | (?P<numbered>\$\d)
    | [^\W\d][\w$]*
    | (?P<escaped>\?\?)
    # A placeholder cannot stand directly before a string or another placeholder, so these are JSON's operators.
    | @\? | \?[|&](?=\s*(?:[?']|(?i:array)\b)) | \?(?=\s*'|\s+\?(?![?|&]|\s*'|\s+\?))
    | (?P<placeholder>\?)
    """,
    re.VERBOSE | re.DOTALL,
)
_COMMENT_EDGE = re.compile(r"/\*|\*/")


def split_at_placeholders(statement: str) -> list[str]:
    """Return the texts around the placeholders. As in Postgres's JDBC driver, ?? stands for a literal ?."""
    texts: list[str] = []
    pieces: list[str] = []
    at = copied = 0
    while token := _TOKEN.search(statement, at):
        at = token.end()
        if token["dollar_quote"]:
            end = statement.find(token[0], at)
            at = len(statement) if end < 0 else end + len(token[0])
        elif token["comment"]:
            at = _end_of_comment(statement, at)
        elif token["numbered"]:
            raise TaskFailed("statement has a numbered placeholder. Write ? for each parameter.", is_terminal=True)
        elif token["escaped"] or token["placeholder"]:
            pieces.append(statement[copied : at - 1])
            copied = at
            if token["placeholder"]:
                texts.append("".join(pieces))
                pieces = []
    return [*texts, "".join(pieces) + statement[copied:]]


def _end_of_comment(statement: str, start: int) -> int:
    depth = 1
    for edge in _COMMENT_EDGE.finditer(statement, start):
        depth += 1 if edge[0] == "/*" else -1
        if not depth:
            return edge.end()
    return len(statement)
