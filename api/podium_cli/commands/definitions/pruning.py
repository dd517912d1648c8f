"""Telling the server which files `podium apply` read, and checking that it is safe to prune by them."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import typer

from podium_cli.errors import CommandError
from podium_cli.exit_codes import ExitCode
from podium_cli.files import ReadResult, read_files
from podium_cli.files.addresses import address_of, extended
from podium_cli.files.checkouts import root_of, why_left_out
from podium_cli.files.documents import STDIN
from podium_engine.features.apply.model import ItemKey
from podium_engine.features.apply.pruning.model import FileItem, FilesRequest, Removal, is_inside
from podium_engine.model.wording import counted

NOTHING_WRITTEN = "Nothing was written."


class Pruning(NamedTuple):
    is_asked: bool = False
    is_confirmed: bool = False
    project: str | None = None
    # The addresses that these files had before.
    moved_from: Sequence[str] = ()


class Addresses:
    """The addresses of the paths on the command line, and of the files in them. Standard input has none."""

    def __init__(self, paths: Sequence[str], pruning: Pruning) -> None:
        self._pruning = pruning
        # A pipe, such as /dev/stdin, has the same path whatever comes through it.
        self._files = {each: address_of(each, pruning.project) for each in paths if _is_plain_file(each)}
        folders = sorted((each for each in paths if each != STDIN and os.path.isdir(each)), key=_depth, reverse=True)
        self._folders = {each: address_of(each, pruning.project) for each in folders}

    def of(self, file: str) -> str | None:
        if file in self._files:
            return self._files[file]
        for folder, address in self._folders.items():
            if Path(file).is_relative_to(folder) and os.path.isfile(file):
                found = extended(address, Path(file).relative_to(folder).parts, False)
                if is_inside(found, address):
                    return found
        return None

    def request(self, keys: Iterable[tuple[str, ItemKey]]) -> FilesRequest:
        """`keys` are the definitions that were read, each with its file."""
        return FilesRequest(
            folders=[*self._folders.values(), *(each.rstrip("/") for each in self._pruning.moved_from)],
            files=list(self._files.values()),
            items=[
                FileItem(kind=key.kind, name=key.name, version=key.version, file=address)
                for file, key in keys
                if key.kind != "schema" and (address := self.of(file))
            ],
        )

    def require_whole(self, paths: Sequence[str], reading: ReadResult) -> None:
        """Refuse to prune if what was read may be less than what was meant."""
        if reading.unparsed:
            message = f"--prune needs every JSON and YAML file in the folders to parse. {NOTHING_WRITTEN}"
            raise CommandError(message, ExitCode.FAILED, *map(str, reading.unparsed))
        found = set(filter(None, map(self.of, {each.file for each in reading.documents})))
        for path in paths:
            if not (address := self._folders.get(path) or self._files.get(path)):
                message = f"--prune needs files or folders, and cannot tell what {path} held before. {NOTHING_WRITTEN}"
                raise CommandError(message, ExitCode.USAGE)
            if not any(is_inside(each, address) for each in found):
                raise CommandError(
                    f"There is no definition in {path}, so --prune would remove all that it had. {NOTHING_WRITTEN}"
                )

    def require_recognised(self, reading: ReadResult, removals: Sequence[Removal]) -> None:
        """Refuse to prune what came from a file that is still there, and now holds something unrecognisable."""
        skipped = {self.of(each): each for each in reading.skipped_files if each not in reading.empty_lists}
        for removal in removals:
            if removal.action == "removed" and (file := skipped.get(removal.file)):
                raise CommandError(
                    f"{file} held the {removal.key}, and now holds nothing that Podium recognises. "
                    f"Correct the file, or delete it. {NOTHING_WRITTEN}"
                )

    def require_deleted(self, removals: Sequence[Removal]) -> None:
        """Refuse to prune what came from a file that was not read, but may well exist."""
        given_up = [each.rstrip("/") for each in self._pruning.moved_from]
        for removal in removals:
            if removal.action != "removed" or any(is_inside(removal.file, each) for each in given_up):
                continue
            if folder := next((each for each, at in self._folders.items() if is_inside(removal.file, at)), None):
                real, inner = Path(os.path.realpath(folder)), removal.file[len(self._folders[folder]) + 1 :]
                if why := _why_unread(real, inner) or self._why_misplaced(real, removal):
                    raise CommandError(
                        f"{Path(folder, inner)} held the {removal.key}, and was not read: {why}. {NOTHING_WRITTEN}",
                        ExitCode.FAILED,
                        f"If its folder is gone for good, give --moved-from {removal.file.rpartition('/')[0]}",
                    )

    def _why_misplaced(self, folder: Path, removal: Removal) -> str | None:
        """Outside a repository, a project's addresses start at the working directory, which may be the wrong one."""
        if not self._pruning.project or root_of(folder):
            return None
        for start in Path.cwd().parents:
            if os.path.isfile(file := start / removal.file.removeprefix(f"{self._pruning.project}:/")):
                values = [each.value for each in read_files([file]).documents]
                if any(isinstance(each, dict) and each.get("name") == removal.name for each in values):
                    return f"it is at {file}. Run the command in {start}, where the project's paths start"
        return None


def _why_unread(folder: Path, inner: str) -> str | None:
    for each in Path(inner).parents:
        if os.path.islink(folder / each) and not os.path.isdir(folder / each):
            return f"{each} is a broken symbolic link"
    if os.path.exists(file := folder / inner):
        return None
    return why_left_out(file) or why_left_out(Path(os.path.realpath(file)))


def _is_plain_file(path: str) -> bool:
    return path != STDIN and os.path.isfile(path) and not os.path.abspath(path).startswith(("/dev/", "/proc/"))


def _depth(path: str) -> int:
    return len(Path(path).parts)


def confirm(count: int, namespace: str) -> None:
    try:
        is_confirmed = typer.confirm(f"Namespace {namespace}: Remove {counted(count, 'definition')}?", err=True)
    except typer.Abort:
        raise CommandError(
            f"There was no answer. Give --yes to prune without one. {NOTHING_WRITTEN}", ExitCode.USAGE
        ) from None
    if not is_confirmed:
        raise CommandError(NOTHING_WRITTEN)
