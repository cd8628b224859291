"""`label --suspects`: reviewing the source labels that a run found suspect."""

import itertools
from pathlib import Path

import numpy as np

from fisher_da_tf.commands.steps import asking
from fisher_da_tf.commands.steps.extensions import Extensions
from fisher_da_tf.commands.steps.showing import labelled_sources
from fisher_da_tf.commands.steps.stored_model import load_run
from fisher_da_tf.data.domain import SyntheticSource
from fisher_da_tf.data.readers.answers import Answer
from fisher_da_tf.data.readers.corrections import read_corrections
from fisher_da_tf.data.readers.finding import as_written
from fisher_da_tf.data.readers.fingerprints import fingerprints
from fisher_da_tf.errors import UserError
from fisher_da_tf.report.asking.page import Questionnaire
from fisher_da_tf.runs import parsers
from fisher_da_tf.runs.folder import RunFolder
from fisher_da_tf.runs.shell import MAX_QUESTIONS, command, free_path
from fisher_da_tf.runs.suspects_file import read_suspects, source_path


def label_suspects(workdir: str, count: int, output: str = "", **code: type) -> asking.Questions:
    """Writes questions about the likeliest suspects. Their answers are for `--source_labels`.

    Args:
        workdir: The folder of a finished run. The corrections that it trained with are kept.
        count: How many to ask about.
        output: The CSV file. By default `review.csv` in the run's folder.
        **code: The run's `model_class`, `criterion` and `teacher_class`, if it has any.
    """
    if not 0 < count <= MAX_QUESTIONS:
        raise UserError(f"--suspects must be from 1 to {MAX_QUESTIONS:,}.")
    folder = RunFolder(workdir)
    extensions = Extensions(**code)  # type: ignore[arg-type]
    _, about = load_run(workdir, **extensions.classes)
    config = folder.read_config()
    table = Path(output or folder.path / "review.csv").expanduser()
    flags = {"workdir": folder.path, "suspects": count, **extensions.flags}
    asking.check_outputs(
        table, [config.target, *parsers.paths(config.source)], flags, may_keep=False
    )
    suspects = read_suspects(folder)

    # Uncorrected, so that the earlier answers still find the examples that they left out.
    sources = labelled_sources(config.updated({"source_labels": ""}), about)
    real = [source for source in sources if not isinstance(source.examples, SyntheticSource)]
    domains = [source.examples for source in real]
    places = [(domain, row) for domain in domains for row in range(len(domain))]
    labels = [label for source in real for label in source.labels]
    row_of = {as_written(source_path(*place, True)): at for at, place in enumerate(places)}
    if len(domains) == 1:
        row_of |= {as_written(name): row for row, name in enumerate(domains[0].ids)}
    start = Path(folder.read_marker().get("working_folder", ""))

    def find(path: str) -> int | None:
        """The run named its examples as it was given them, and its config has full paths."""
        return row_of.get(path, row_of.get(str(start / Path(path).expanduser())))

    names = list(about.class_names)
    answers = []
    if config.source_labels and domains:
        answers = read_corrections(Path(config.source_labels), domains, names)
    kept = len(answers)
    reviewed = {answer.row for answer in answers}

    suggestions = {}
    notes = {}
    fresh = (each for each in suspects if find(each.path) not in reviewed)
    for suspect in itertools.islice(fresh, count):
        row = find(suspect.path)
        if row is None or labels[row] < 0 or names[labels[row]] != suspect.label:
            again = command("train", {"config": folder.config, "workdir": free_path(folder.path)})
            raise UserError(
                f"The source no longer has {suspect.path!r} with the label {suspect.label!r}. Put "
                f"it back as it was in the run, or train on it as it is now: `{again}`."
            )
        domain, place = places[row]
        suggestions[len(answers)] = [names.index(suspect.suggested), int(labels[row])]
        notes[len(answers)] = (
            f"It is labelled “{suspect.label}”, and may be “{suspect.suggested}”. A skip keeps the "
            "label, and “None of these” leaves the example out."
        )
        (fingerprint,) = fingerprints(domain, np.array([place]))
        answers.append(Answer(row, domain.ids[place], "", "teach", fingerprint))
    if not notes:
        raise UserError(f"{folder.suspects} has no suspect that is yet to be reviewed.")

    training = {"config": folder.config, **extensions.flags, "source_labels": table}
    questionnaire = Questionnaire(
        run=folder.path.resolve(),
        file_name=table.name,
        command=command("train", {**training, "workdir": free_path(folder.path)}),
        class_names=names,
        answers=answers,
        asked=list(notes),
        suggestions=suggestions,
        notes=notes,
    )
    return asking.ask(table, questionnaire, kept, domains, sources)
