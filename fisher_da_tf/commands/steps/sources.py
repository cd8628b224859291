"""Reading `--source`: one or several domains, of which any may be an earlier run."""

import dataclasses
import json
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

from fisher_da_tf.backbones.backbone import Backbone
from fisher_da_tf.backbones.stored import stored_backbone
from fisher_da_tf.commands.steps.stored_model import load_run
from fisher_da_tf.data.classes import complete_labels, source_classes
from fisher_da_tf.data.domain import Domain, Labels
from fisher_da_tf.data.readers.options import Reading
from fisher_da_tf.data.readers.reading import read_domain
from fisher_da_tf.data.readers.tables import column_key
from fisher_da_tf.data.screening import idle_columns
from fisher_da_tf.errors import UserError
from fisher_da_tf.runs import parsers
from fisher_da_tf.runs.config_files import load_config
from fisher_da_tf.runs.folder import RunFolder
from fisher_da_tf.runs.inheritance import as_run
from fisher_da_tf.runs.shell import command
from fisher_da_tf.runs.summary_file import Network, Summarized, SummaryFile

logger = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True, eq=False)
class Source:
    """One labelled domain.

    Attributes:
        run: The folder and the file that it was drawn from, if it is not the data themselves.
        summarized: Its entry in that file.
    """

    domain: Domain
    labels: Labels
    run: tuple[RunFolder, SummaryFile] | None = None
    summarized: Summarized | None = None


def read_sources(specs: Sequence[str], reading: Reading) -> list[Source]:
    """Reads each source. The columns of tables are matched to the first one's that has names."""
    places = [Path(spec).expanduser().resolve() if parsers.exists(spec) else spec for spec in specs]
    if len(set(places)) < len(places):
        twice = next(spec for spec, at in zip(specs, places, strict=True) if places.count(at) > 1)
        raise UserError(f"--source names {twice} twice. Name each source once.")
    if not specs:
        raise UserError("--source names nothing. Give a folder or a file.")
    sources: list[Source] = []
    # Runs come first, as their columns and classes are settled.
    for spec in sorted(specs, key=lambda spec: not as_run(spec)):
        columns = columns_of(sources)
        if not (folder := as_run(spec)):
            sources.append(_read_data(spec, matched(reading, sources)))
        elif folder.summary.is_file() and folder.model.is_file():
            sources += _read_summary(folder, columns, sources)
        else:
            sources.append(_read_old_source(folder, columns))
    read = {source.domain.name for source in sources if not source.summarized}
    for name in read & {source.summarized.name for source in sources if source.summarized}:
        logger.warning(f"{name} counts twice: a run in --source holds its summary too.")
    return sources


def is_at_hand(spec: str) -> bool:
    """Whether a source is still there to be read."""
    return spec.startswith(("tfds:", "demo:")) or parsers.exists(spec)


def columns_of(sources: Sequence[Source]) -> tuple[str, ...] | None:
    """Returns the column names that any further table is matched to."""
    return next((source.domain.columns for source in sources if source.domain.columns), None)


def matched(reading: Reading, sources: Sequence[Source], screens: bool = False) -> Reading:
    """Returns how to read a further table. One that is to be screened may lack idle columns."""
    columns, domains = columns_of(sources), [source.domain for source in sources]
    are_alike = columns and all(domain.columns == columns for domain in domains)
    unused = (
        idle_columns(domains) if screens and are_alike else {x for d in domains for x in d.idle}
    )
    return dataclasses.replace(reading, columns=columns, unused=unused)


def check_summaries(sources: Sequence[Source], reading: Reading, screens: bool) -> None:
    """Refuses other columns than those that a run in `--source` has settled on."""
    for folder, file in (source.run for source in sources if source.run):
        live = {column_key(x): x for x in file.columns or () if x not in file.unused}
        if names := [x for x in reading.ignore_columns if column_key(x) in live]:
            raise UserError(
                f"--ignore_columns has {names[0]!r}, which {folder.path} was trained with. Give "
                "the source's own data in that run's place."
            )
        if file.unused and not screens:
            raise UserError(
                f"{folder.path} left out {file.unused[0]!r}, so it needs --backbone=mlp and "
                "--screen_columns. To use that column, give the source's own data."
            )


def class_numbers(sources: Sequence[Source]) -> Mapping[str, str]:
    """Returns the class that each number stands for, if a source is a list with class folders."""
    return next((x.labels.folder_names for x in sources if x.labels.folder_names), {})


def inherited_backbone(sources: Sequence[Source], code: Mapping[str, type]) -> Backbone | None:
    """Loads the network that made the vectors of any summarised images, from that run's model."""
    folder, file = next((source.run for source in sources if source.run), (None, None))
    if not (folder and file and file.network):
        return None
    model = load_run(str(folder.path), **code)[0]
    backbone = stored_backbone(model.backbone, file.network.identity, file.network.prefers_xla)
    if Network.of(backbone) != file.network:
        raise UserError(
            f"{folder.summary} was not made by {folder.model}. Run that run's command again, "
            "which writes both."
        )
    return backbone


def _read_data(spec: str, reading: Reading) -> Source:
    domain, labels = read_domain(spec, reading)
    return Source(domain, complete_labels(labels, domain.name))


def _read_summary(
    folder: RunFolder, columns: Sequence[str] | None, earlier: Sequence[Source]
) -> list[Source]:
    file = SummaryFile.read(folder.summary)
    networks = {x.run[1].network for x in earlier if x.run} | {file.network}
    if len(networks) > 1 or (columns and file.columns and [*columns] != [*file.columns]):
        raise UserError(
            f"{folder.path} has other {'weights in its backbone' if file.network else 'columns'} "
            "than another run in --source. Give one of them."
        )
    seen = {x.summarized.summary.prototypes.tobytes() for x in earlier if x.summarized}
    return [
        Source(
            *file.stand_ins(source, f"{source.name} (from {folder.path})"), (folder, file), source
        )
        for source in file.sources
        if source.summary.prototypes.tobytes() not in seen  # Two runs may share a source.
    ]


def _read_old_source(folder: RunFolder, columns: Sequence[str] | None) -> Source:
    """Reads the data of a run that has no summary, as those of format 1 have not."""
    again = command("train", {"config": folder.config, "workdir": folder.path})
    if not folder.results.is_file() or folder.read_marker()["format_version"] > 1:
        raise UserError(
            f"{folder.path} is not finished: it lacks {folder.summary.name} or "
            f"{folder.model.name}. Finish it first: `{again}`."
        )
    config = load_config(str(folder.config))
    why = f"{folder.path} is a run of format 1, which keeps no summary, and its source"
    if not is_at_hand(config.source):
        raise UserError(
            f"{why} {config.source} is gone. Put that back, or give its new place as --source."
        )
    source = _read_data(config.source, dataclasses.replace(config.reading, columns=columns))
    class_names = json.loads(folder.results.read_bytes())["class_names"]
    if [*source_classes([source.labels])[0]] != class_names:
        raise UserError(f"{why} {config.source} now has other classes. Give it as --source itself.")
    return source
