import sys
from typing import Any

import click

from seqstream.cli.published import report_text, sample_text
from seqstream.cli.service_options import service_flags, service_settings
from seqstream.errors import SeqstreamError
from seqstream.records.reports import PatternReport, SampleReport


@click.command("watch")
@click.option("--once", is_flag=True, help="Show the latest and stop.")
@click.option("--output", type=click.Choice(["table", "json"]), default="table")
@click.option("--sample", is_flag=True, help="Show the sample, in place of the patterns.")
@click.option("--partition", type=click.IntRange(0), help="Show this partition only.")
@click.option("--top", type=click.IntRange(1), default=20, help="Rows in a table.  [default: 20]")
@service_flags("kafka_bootstrap_servers", "patterns_topic", "sample_topic")
def command(
    once: bool, output: str, sample: bool, partition: int | None, top: int, **given: Any
) -> None:
    """Show the latest reports, read from the output topic. JSON is a whole report a line."""
    settings = service_settings(given)
    from seqstream.runtime.cluster import Cluster
    from seqstream.runtime.reader import Reader

    kind: Any = SampleReport if sample else PatternReport
    text_of: Any = sample_text if sample else report_text

    def wanted(reports: list[Any]) -> list[Any]:
        return [each for each in reports if partition in (None, each.partition)]

    with Reader(settings, Cluster(settings), kind) as reader:
        while not reader.caught_up:
            reader.poll()
        news = wanted(reader.latest())
        if once and not news:
            raise SeqstreamError(f"nothing has been published yet for {settings.topic}")
        while True:
            if news and output == "table" and not once and sys.stdout.isatty():
                click.clear()
                news = wanted(reader.latest())
            for each in news:
                click.echo(
                    each.model_dump_json() if output == "json" else text_of(each, top) + "\n"
                )
            if once:
                return
            news = wanted(reader.poll(1))
