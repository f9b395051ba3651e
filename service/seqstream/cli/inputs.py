"""The flags that say how to read a file, for every command that takes one."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from seqstream.cli.options import flags, settings_from
from seqstream.cli.terminal import messages, progress_bar
from seqstream.records.event_settings import ShapingSettings
from seqstream.records.files.settings import FileSettings

if TYPE_CHECKING:
    from seqstream.records.files.batches import Batch
    from seqstream.records.files.source import Source

file_flags = flags(FileSettings)


def open_input(
    path: str, given: Mapping[str, Any], shaping: ShapingSettings | None = None, **how: bool
) -> "Source":
    """A context manager. `given` holds the command's flags; `how` goes to `FileSource`."""
    settings = settings_from(FileSettings, given)
    from seqstream.records.files.source import FileSource

    return FileSource(path, settings, shaping, **how)


def read_with_progress(source: "Source", label: str) -> Iterator["Batch"]:
    with progress_bar(label) as update:
        yield from source.batches(update)
    if source.skipped:
        messages.print(f"Rows left out for lack of a key, an item or a time: {source.skipped:,}.")
