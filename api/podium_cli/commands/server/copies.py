"""Running the copies that the command line asks for, and saying what they did."""

import contextlib
from dataclasses import replace

from podium_api.settings import Settings
from podium_cli.output import say
from podium_engine.bootstrap.copying.blobs import recorded_url
from podium_engine.bootstrap.copying.copy import AlreadyCopied, Copied, Copy, CopyOptions
from podium_engine.bootstrap.copying.installs import Install, open_install
from podium_engine.model.namespaces import DEFAULT_NAMESPACE
from podium_engine.net.blobs import blob_store_at


def _source(settings: Settings) -> contextlib.AbstractAsyncContextManager[Install]:
    return open_install(settings.db, settings.database_options(), settings.service_options({}), must_exist=True)


async def copy_namespaces(
    settings: Settings, name: str | None, to: str, new_name: str | None, to_blob_url: str | None, options: CopyOptions
) -> None:
    """Without a name, copy every namespace that an earlier run of the command has not."""
    if to_blob_url:
        blob_store_at(to_blob_url, "--to-blob-url")
    async with (
        _source(settings) as source,
        open_install(to, settings.database_options(), source.options, must_exist=False) as target,
    ):
        target.options = replace(target.options, blob_url=to_blob_url or await recorded_url(target.database))
        if name is not None:
            copies = [Copy(source, name, target, name if new_name is None else new_name, options, say)]
        else:
            copies = await _remaining(source, target, options)
        for copy in copies:
            _report(copy, await copy.run(), source, target, options)


async def _remaining(source: Install, target: Install, options: CopyOptions) -> list[Copy]:
    """Check all the copies before any begins."""
    copies = []
    for name in [each.name for each in await source.registry.read_all() if each.state != "removing"]:
        own = options if name == DEFAULT_NAMESPACE else replace(options, copies_keys=None)
        copy = Copy(source, name, target, name, own, say)
        try:
            await copy.check()
        except AlreadyCopied as done:
            say(str(done))
        else:
            copies.append(copy)
    return copies


def _report(copy: Copy, copied: Copied, source: Install, target: Install, options: CopyOptions) -> None:
    counts = {"rows": copied.rows, "blobs": copied.blobs, "vectors": copied.vectors, "access keys": copied.keys}
    listed = ", ".join(f"{what}: {count:,}" for what, count in counts.items() if count or what == "rows")
    say(f"Copied {source.describe(copy.name)} to {target.describe(copy.new_name)} ({listed}).")
    if options.keeps_source:
        say(f"The copy is frozen. To run it as well as the source: podium namespaces unfreeze {copy.new_name} --db URL")
    else:
        say("Its runs go on in the target. The source is frozen, and can still be read.")
    if copied.has_encrypted_values:
        say("It has encrypted secrets: add the source's PODIUM_SECRET_KEYS to those of the target's servers.")
    if copied.blobs and target.options.blob_url:
        say(f"The target's servers need PODIUM_BLOB_URL={target.options.blob_url}")
    if copied.left_keys_behind:
        say("The source's access keys have not been copied. Create keys for its clients in the target.")


async def unfreeze_namespace(settings: Settings, name: str) -> None:
    async with _source(settings) as install:
        if undone := await install.unfreeze(await install.ready(name)):
            say(f"The namespace {name} runs here again. Its runs had been left to {undone.runs_in}.")
        else:
            say(f"The namespace {name} is not frozen.")
