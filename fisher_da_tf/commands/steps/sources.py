"""Reading `--source`: one or several domains, of which any may be an earlier run."""

import dataclasses
import logging
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from fisher_da_tf.backbones.backbone import Backbone
from fisher_da_tf.backbones.stored import stored_backbone
from fisher_da_tf.commands.steps.stored_model import load_run
from fisher_da_tf.data.classes import labelled_source
from fisher_da_tf.data.domain import Domain, Labels
from fisher_da_tf.data.readers.corrections import read_corrections
from fisher_da_tf.data.readers.options import Preparation, Reading
from fisher_da_tf.data.readers.reading import read_domain
from fisher_da_tf.data.readers.spellings import NONE_OF_THESE
from fisher_da_tf.data.readers.text_files import column_key
from fisher_da_tf.data.tables.screening import idle_columns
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
            sources.append(read_data(spec, matched(reading, sources, is_source=True)))
    read = {source.domain.name for source in sources if not source.summarized}
    for name in read & {source.summarized.name for source in sources if source.summarized}:
        logger.warning(f"{name} counts twice: a run in --source holds its summary too.")
    return sources


def corrected(sources: Sequence[Source], source_labels: str) -> list[Source]:
    """Applies any file of `--source_labels`. A run's summary has its own applied already."""
    real = [source for source in sources if not source.run]
    if not (source_labels and real):
        return list(sources)
    names = sorted({name for source in sources for name in source.labels.names})
    answers = read_corrections(Path(source_labels).expanduser(), [x.domain for x in real], names)
    label_of = {answer.row: answer.label for answer in answers}
    replaced = {}
    start = 0
    for source in real:
        numbers = {name: number for number, name in source.labels.folder_names.items()}
        given = (label_of.get(row, x) for row, x in enumerate(source.labels.names, start))
        values = tuple(numbers.get(name, name) for name in given)
        rows = [
            row
            for row, value in enumerate(values)
            if value != NONE_OF_THESE or start + row not in label_of
        ]
        labels = dataclasses.replace(source.labels, values=values)
        replaced[source] = Source(source.domain.take(rows), labels.take(rows))
        start += len(values)
    return [replaced.get(source, source) for source in sources]


def is_at_hand(spec: str) -> bool:
    """Whether a source is still there to be read."""
    return spec.startswith(("tfds:", "demo:")) or parsers.exists(spec)


def columns_of(sources: Sequence[Source]) -> tuple[str, ...] | None:
    """Returns the column names that any further table is matched to."""
    return next((source.domain.columns for source in sources if source.domain.columns), None)


def matched(reading: Reading, sources: Sequence[Source], is_source: bool = False) -> Reading:
    """Returns how to read a further table. A target may lack any column that is left out."""
    columns = columns_of(sources)
    domains = [source.domain for source in sources]
    unused: Collection[str] = {name for domain in domains for name in domain.idle}
    leaves_out = not is_source and reading.preparation is not Preparation.NONE
    if leaves_out and columns and all(domain.columns == columns for domain in domains):
        unused = idle_columns(domains)
    types = {name: kind for domain in domains for name, kind in domain.types.items()}
    return reading.matched_to(columns, types, unused)


def check_summaries(sources: Sequence[Source], reading: Reading) -> None:
    """Refuses other columns than those that a run in `--source` has settled on."""
    for folder, file in (source.run for source in sources if source.run):
        used_names = [name for name in file.columns or () if name not in file.unused]
        used = set(map(column_key, used_names))
        for name in reading.ignore_columns:
            if column_key(name) in used:
                raise UserError(
                    f"--ignore_columns has {name!r}, which {folder.path} was trained with. Give "
                    "the source's own data in that run's place."
                )
        if (file.unused or file.encoding) and reading.preparation is Preparation.NONE:
            raise UserError(
                f"{folder.path} left out or encoded columns, so it needs --backbone=mlp. For "
                "another, give the source's own data."
            )
        types = file.types
        for name, kind in reading.column_types:
            settled = [
                types.get(x, "number") for x in used_names if column_key(x) == column_key(name)
            ]
            if settled and settled[0].partition("_")[0] != kind.partition("_")[0]:
                raise UserError(
                    f"--column_types has {name}:{kind}, and {folder.path} took it as {settled[0]}. "
                    "Give the source's own data in that run's place."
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


def read_data(spec: str, reading: Reading) -> Source:
    """Reads a source that is not a run."""
    domain, labels = read_domain(spec, reading)
    return Source(*labelled_source(domain, labels, reading.label_column))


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
    encodings = {source.domain.encoding for source in earlier} | {file.encoding}
    has_other_columns = columns and file.columns and list(columns) != list(file.columns)
    if len(networks) > 1 or len(encodings) > 1 or has_other_columns:
        what = "weights in its backbone" if file.network else "columns or categories"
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
