"""Reading `--source`: one or several domains, of which any may be an earlier run."""

import dataclasses
import logging
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from fisher_da_tf.backbones.backbone import Backbone
from fisher_da_tf.backbones.stored import stored_backbone
from fisher_da_tf.commands.steps.stored_model import load_run
from fisher_da_tf.data.classes import complete_labels
from fisher_da_tf.data.domain import Domain, Labels
from fisher_da_tf.data.readers.options import Reading
from fisher_da_tf.data.readers.reading import read_domain
from fisher_da_tf.data.readers.tables import column_key
from fisher_da_tf.data.screening import idle_columns
from fisher_da_tf.errors import UserError
from fisher_da_tf.runs import parsers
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
    if not specs:
        raise UserError("--source names nothing. Give a folder or a file.")
    _check_distinct(specs)
    sources: list[Source] = []
    # Runs come first, as their columns and classes are settled.
    for folder in filter(None, map(as_run, specs)):
        if not (folder.summary.is_file() and folder.model.is_file()):
            raise _no_summary(folder)
        sources += _read_summary(folder, sources)
    for spec in specs:
        if not as_run(spec):
            sources.append(_read_data(spec, matched(reading, sources)))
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
    columns = columns_of(sources)
    domains = [source.domain for source in sources]
    unused: Collection[str] = {name for domain in domains for name in domain.idle}
    if screens and columns and all(domain.columns == columns for domain in domains):
        unused = idle_columns(domains)
    return dataclasses.replace(reading, columns=columns, unused=unused)


def check_summaries(sources: Sequence[Source], reading: Reading, screens: bool) -> None:
    """Refuses other columns than those that a run in `--source` has settled on."""
    for folder, file in (source.run for source in sources if source.run):
        used = {column_key(name) for name in file.columns or () if name not in file.unused}
        for name in reading.ignore_columns:
            if column_key(name) in used:
                raise UserError(
                    f"--ignore_columns has {name!r}, which {folder.path} was trained with. Give "
                    "the source's own data in that run's place."
                )
        if file.unused and not screens:
            raise UserError(
                f"{folder.path} left out {file.unused[0]!r}, so it needs --backbone=mlp. To use "
                "that column, give the source's own data."
            )


def class_numbers(sources: Sequence[Source]) -> Mapping[str, str]:
    """Returns the class that each number stands for, if a source is a list with class folders."""
    return next((x.labels.folder_names for x in sources if x.labels.folder_names), {})


def inherited_backbone(sources: Sequence[Source], code: Mapping[str, type]) -> Backbone | None:
    """Loads the network that made the vectors of any summarised images, from that run's model."""
    folder, file = next((source.run for source in sources if source.run), (None, None))
    if not (folder and file and file.network):
        return None
    model, _ = load_run(str(folder.path), **code)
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


def _check_distinct(specs: Sequence[str]) -> None:
    seen = set()
    for spec in specs:
        place = Path(spec).expanduser().resolve() if parsers.exists(spec) else spec
        if place in seen:
            raise UserError(f"--source names {spec} twice. Name each source once.")
        seen.add(place)


def _read_summary(folder: RunFolder, earlier: Sequence[Source]) -> list[Source]:
    file = SummaryFile.read(folder.summary)
    columns = columns_of(earlier)
    networks = {source.run[1].network for source in earlier if source.run} | {file.network}
    if len(networks) > 1 or (columns and file.columns and list(columns) != list(file.columns)):
        what = "weights in its backbone" if file.network else "columns"
        raise UserError(
            f"{folder.path} has other {what} than another run in --source. Give one of them."
        )
    # Two runs may share a source.
    seen = {x.summarized.summary.prototypes.tobytes() for x in earlier if x.summarized}
    sources = []
    for summarized in file.sources:
        if summarized.summary.prototypes.tobytes() not in seen:
            name = f"{summarized.name} (from {folder.path})"
            domain, labels = file.synthetic_source(summarized, name)
            sources.append(Source(domain, labels, (folder, file), summarized))
    return sources


def _no_summary(folder: RunFolder) -> UserError:
    again = command("train", {"config": folder.config, "workdir": folder.path})
    return UserError(
        f"{folder.path} cannot stand in for its source without {folder.summary.name} and "
        f"{folder.model.name}. Give the source's own data, or have them written: `{again}`."
    )
