import json
from typing import Any

import click

from seqstream.cli.published import count_text
from seqstream.cli.service_options import service_flags, service_settings
from seqstream.cli.terminal import messages, printable
from seqstream.errors import SeqstreamError


@click.command("support")
@click.argument("pattern")
@click.option("--partition", type=click.IntRange(0), help="Default: the whole topic.")
@click.option("--output", type=click.Choice(["table", "json"]), default="table")
@service_flags("redis_url")
def command(pattern: str, partition: int | None, output: str, **given: Any) -> None:
    """Give bounds for any PATTERN, such as "milk, bread -> butter", from the stored state."""
    settings = service_settings(given)
    from seqstream.insight.notation import parse_pattern
    from seqstream.mining.report import bounds_of
    from seqstream.runtime.partition import View
    from seqstream.runtime.snapshot import Snapshot
    from seqstream.runtime.store import RedisStore

    sequence, store = parse_pattern(pattern), RedisStore(settings)
    topic_id, partitions = store.registered()
    lower = upper = windows = 0
    offsets, missing = {}, []
    for number in range(partitions) if partition is None else [partition]:
        if fields := store.read(topic_id, number, View.PARTS).fields:
            view = View.of(Snapshot(fields))
            (bounds,) = bounds_of([view.counts], [sequence])
            lower, upper = lower + bounds.lower, upper + bounds.upper
            windows, offsets[number] = windows + view.counts.windows, view.header.offset
        else:
            missing.append(number)
    if not offsets:
        raise SeqstreamError(f"the group {settings.group} has no stored state for {settings.topic}")
    if missing:
        messages.print(f"These partitions have no snapshot, and are left out: {missing}")
    if output == "json":
        facts = {"lower": lower, "upper": upper, "windows": windows, "offsets": offsets}
        click.echo(json.dumps({"sequence": sequence, **facts, "missing": missing}))
    else:
        click.echo(f"{printable(pattern)}: {count_text(lower, upper)} of {windows:,} windows")
