"""The messages between the parent and one child. They are pickled, since only these two have the socket."""

import asyncio
import pickle
import socket
import struct
from dataclasses import dataclass
from typing import Self

from podium_api.settings import Settings
from podium_api.telemetry.samples import Report, Samples

_LENGTH = struct.Struct("!I")


@dataclass(frozen=True)
class Start:
    settings: Settings


@dataclass(frozen=True)
class Started:
    pass


@dataclass(frozen=True)
class FailedToStart:
    reason: str


@dataclass(frozen=True)
class AskForReport:
    """The child answers each with a `Report`, in order."""


@dataclass(frozen=True)
class AskForTotals:
    number: int


@dataclass(frozen=True)
class Totals:
    number: int
    samples: Samples


Message = Start | Started | FailedToStart | AskForReport | Report | AskForTotals | Totals


class Channel:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer

    @classmethod
    async def over(cls, end: socket.socket) -> Self:
        return cls(*await asyncio.open_unix_connection(sock=end))

    def send(self, message: Message) -> None:
        if not self._writer.is_closing():
            data = pickle.dumps(message)
            self._writer.write(_LENGTH.pack(len(data)) + data)

    async def receive(self) -> Message | None:
        """Return None once the other process has gone."""
        try:
            (length,) = _LENGTH.unpack(await self._reader.readexactly(_LENGTH.size))
            message: Message = pickle.loads(await self._reader.readexactly(length))
        except (EOFError, OSError):
            return None
        return message

    def close(self) -> None:
        self._writer.close()
