"""Every setting, defined once. Flags, `--help` and config files derive from this."""

import difflib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from fisher_da_tf.assessment.validators import VALIDATORS
from fisher_da_tf.backbones.presets import PRESETS
from fisher_da_tf.data.domain import Domain
from fisher_da_tf.data.readers.options import COLUMN_TYPES, Preparation, Reading
from fisher_da_tf.errors import UserError
from fisher_da_tf.runs import parsers
from fisher_da_tf.runs.migrate import REMOVED_SETTINGS
from fisher_da_tf.runs.parsers import (
    COMMA_LIST,
    OR_NONE,
    AnswerName,
    ColumnTypes,
    Count,
    Name,
    Names,
    Number,
    OptionalName,
    Switch,
    Whole,
    one_of,
)

INPUT_SETTINGS = ("source", "classes", "target", "source_labels", "target_labels", "new_classes")
DATA_SETTINGS = (
    *INPUT_SETTINGS,
    "label_column",
    "ignore_columns",
    "column_types",
    "skip_unreadable",
)
TRANSFERS = ("adversarial", "mmd", "coral", "dan", "jan", "mada", "cdan", "mcc", "none")
# The backbones of `accurate`, `fast` and `paper`.
REPLACED_FOR_TABLES = ("siglip2_quick", "resnet50", "resnet50_paper")

_NAME_LISTS = ("classes", "new_classes", "ignore_columns", "column_types")
_Layers = Annotated[str, one_of("all", "last_stage", "none")]
_OptionalShare = Annotated[Annotated[Number, Field(gt=0, lt=1)] | None, OR_NONE]
_OptionalNumber = Annotated[Number | None, OR_NONE]


class Config(BaseModel):
    """A run's settings. The defaults are those of `accurate`, and each docstring is help."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True, defer_build=True)

    source: str = ""
    """Labelled data: class folders, a list, a table, an .npz, tfds:NAME[:SPLIT], or an earlier
    run's folder. Several may be given, with commas between."""
    classes: Names = ()
    """Class names in the place of --source, for images, with commas between. Each may have a
    description, as in "glass: bottles and jars"."""
    target: str = ""
    """The data to adapt to: the same, or a flat folder of images."""
    workdir: str = ""
    """The run's folder. The same command resumes a run in it."""
    source_labels: str = ""
    """A CSV that corrects some source labels, as `fisher-da label --suspects` writes it."""
    target_labels: str = ""
    """A CSV of answers for a few target examples, as `fisher-da label` writes it."""
    new_classes: Names = ()
    """Classes in --target_labels that the source lacks, with commas between."""
    label_column: str = "label"
    """The column of a table that holds the labels."""
    ignore_columns: Names = ()
    """Columns of a table that are not features, with commas between."""
    column_types: ColumnTypes = Field(
        default=(),
        description="Corrects how columns are taken, as in zip:category,note:text. The types are "
        f"{', '.join(COLUMN_TYPES)}.",
    )
    skip_unreadable: Switch = False
    """Leave out unreadable images, and go on."""
    unknown: AnswerName = ""
    """A name that the model may answer for an example of none of the source's classes."""

    min_accuracy: _OptionalShare = None
    """The accuracy that you need, such as 0.9. The verdict says whether the model has it."""
    accept_precision: _OptionalShare = None
    """Adds `accept` to predictions and exports: true for answers of which this share, such as
    0.98, should be right."""

    backbone: Name = Field(
        default="siglip2_quick",
        description=f"{', '.join(PRESETS)}, small_cnn, mlp, a KerasHub preset, an hf:// handle or "
        "folder, or a .keras file. For a table, mlp takes the place of the default.",
    )
    finetune: _Layers = "none"
    """Which layers of a pretrained backbone train: all, last_stage or none."""
    refine: _Layers = "none"
    """Which layers of the backbone train in a further stage, after the frozen one: all,
    last_stage or none. The result is kept only where a gain is likely."""
    refine_steps: Count = 200
    """The steps of that further stage."""
    student: OptionalName = ""
    """A smaller backbone, such as resnet18, that learns from the adapted model and replaces it."""
    student_steps: Whole = 200
    """The steps for which the student's last stage trains, after its head."""
    last_blocks: Annotated[Count, Field(le=1000)] = 1
    """How many of a transformer's blocks count as its last stage."""
    batch_norm: Annotated[str, one_of("frozen", "batch")] = "frozen"
    """Whether a pretrained backbone keeps its statistics (frozen) or uses each batch's (batch)."""
    pooling: Annotated[str, one_of("average", "cubic")] = "cubic"
    """How a pretrained feature map becomes a vector: its average, or its cubic mean."""
    views: Annotated[str, one_of("center", "mirror", "ten_crop")] = "center"
    """The crops of an image that are averaged to predict: center, mirror (two) or ten_crop."""
    center_domains: Switch = True
    """Subtract each domain's own mean feature."""
    feature_length: _OptionalNumber = 20.0
    """The length that the backbone's output is scaled to, or none."""
    bottleneck: Annotated[Count, Field(le=16_384)] = 256
    """The width of the adapted features."""
    prediction: Annotated[str, one_of("linear", "nearest_center")] = "linear"
    """How features become a class: linear, or nearest_center."""

    task_loss: Annotated[str, one_of("cross_entropy", "hinge")] = "cross_entropy"
    """The loss on source labels: cross_entropy, or hinge."""
    fisher: Annotated[str, one_of("trace_ratio", "trace_difference", "none")] = "trace_ratio"
    """The Fisher loss: trace_ratio, trace_difference or none."""
    fisher_weight: _OptionalNumber = None
    """The Fisher loss's weight, λ0. Unless it is set, 0.1 for the trace ratio and 1e-4 for the
    trace difference."""
    between_weight: Number = 1.0
    """The weight of the scatter between classes in the trace difference, λb."""
    entropy_weight: Number = 0.0
    """The weight of the target's entropy, λ1."""
    transfer: Annotated[tuple[Annotated[str, one_of(*TRANSFERS)], ...], COMMA_LIST] = Field(
        default=("none",),
        description=f"The losses that align the domains. One or more of: {', '.join(TRANSFERS)}.",
    )
    transfer_weight: Annotated[tuple[Number, ...], COMMA_LIST] = (1.0,)
    """Their weight, λ2: one for all, or one each."""
    ramp_steps: Whole = 10_000
    """The steps over which an adversarial loss is phased in; 0 for at once."""
    ramp_gamma: Number = 10.0
    """The steepness of that ramp, γ."""
    discriminator_dropout: Annotated[Number, Field(lt=1)] = 0.5
    """The dropout rate of an adversarial loss's discriminator."""
    pseudo_label_weight: Number = 1.0
    """The weight of the loss on the target's pseudo-labels."""
    class_shares: Annotated[str, one_of("estimate", "source")] = "estimate"
    """The target's class priors: estimate them, or take those of the source."""

    steps: Count = 600
    """The most steps to train. A larger value extends a run."""
    batch_size: Annotated[Count, Field(le=65_536)] = 36
    """Examples per domain, over all replicas."""
    learning_rate: Number = 3e-3
    """The backbone's first learning rate, η0. New layers learn ten times as fast."""
    weight_decay: Number = 5e-4
    """The L2 penalty, which is added to the gradient."""
    max_gradient_norm: _OptionalNumber = 1.0
    """The norm that each weight's gradient is clipped to, or none."""
    balance_source: Annotated[Number, Field(le=1)] = 0.5
    """How far rare source classes are oversampled: 0 for not at all, 1 for equally often."""
    seed: Whole = 0
    """Fixes initial weights and data order."""
    checkpoint_every: Count = 100
    """Steps between checkpoints."""
    validator: Annotated[str, one_of(*VALIDATORS)] = Field(
        default="information",
        description=f"The score that selects the checkpoint: {', '.join(VALIDATORS)}. With "
        "--target_labels, taught takes the place of information.",
    )
    patience: Annotated[Count | None, OR_NONE] = 2500
    """Stop this many steps after the best checkpoint, or none."""

    precision: Annotated[str, one_of("auto", "float32", "mixed_bfloat16", "mixed_float16")] = "auto"
    """The backbone's precision: auto, float32, mixed_bfloat16 or mixed_float16."""
    strategy: Annotated[str, one_of("auto", "mirrored", "multi_worker")] = "auto"
    """The devices: auto (all visible GPUs), mirrored, or multi_worker (from TF_CONFIG)."""
    cpu_replicas: Annotated[Count, Field(le=64)] = 1
    """Logical CPU devices, to try out replicas."""
    cache_dir: str = ""
    """Where features and decoded images are kept. Your cache folder by default."""

    def updated(self, values: Mapping[str, object], origin: str = "") -> "Config":
        """Returns a copy with `values`, each read as its flag would be.

        Args:
            values: Settings by name, as text or as Python values.
            origin: Where the values are written, for messages. Flags by default.
        """
        parsed = {}
        for name, value in values.items():
            place = f"{origin}: {name}" if origin else f"--{name}"
            _check_is_setting(name, place)
            if name == "classes" and isinstance(value, str):
                _check_descriptions(value, place)
            text = parsers.as_text(value, quoted=name in _NAME_LISTS)
            parsed[name] = parsers.parse(place, SETTINGS[name].rebuild_annotation(), text)
        return self.model_copy(update=parsed)

    def check(self) -> None:
        """Refuses settings that are missing or contradict one another."""
        if self.source and self.classes:
            raise UserError("--classes takes the place of --source. Give one of them.")
        if not (self.source or self.classes):
            raise UserError(
                f"--source is missing. {help_of('source')} For images, their names can do: "
                "--classes=glass,metal."
            )
        for name in ("target", "workdir"):
            if not getattr(self, name):
                raise UserError(f"--{name} is missing. {help_of(name)}")
        self.check_method()

    def check_method(self) -> None:
        """Refuses settings that contradict one another."""
        if not self.target_labels and (self.new_classes or self.validator == "taught"):
            flag = "--new_classes" if self.new_classes else "--validator=taught"
            raise UserError(f"{flag} needs answers. Give their file as --target_labels.")
        for flag in ("finetune", "refine"):
            if self.classes and getattr(self, flag) != "none":
                raise UserError(f"--{flag} needs labelled images. With --classes, leave it out.")
        if self.refine != "none" and self.finetune != "none":
            raise UserError(
                f"--refine follows a frozen stage, which --finetune={self.finetune} leaves out. "
                "Use --finetune=none with it."
            )
        if len(self.transfer_weight) not in (1, len(self.transfer)):
            raise UserError(
                f"--transfer_weight has {len(self.transfer_weight)} values, but --transfer has "
                f"{len(self.transfer)}. Give one weight for all, or one each."
            )
        if len(set(self.transfer)) < len(self.transfer):
            raise UserError("--transfer names a criterion twice. Name each once.")
        if self.prediction == "nearest_center" and self.fisher == "none":
            raise UserError(
                "--prediction=nearest_center needs centres, so --fisher cannot be none."
            )

    def with_full_paths(self) -> "Config":
        """Returns a copy with its files' paths in full, so that it works from any folder."""
        paths: dict[str, object] = {
            "source": [_full_path(spec) for spec in parsers.paths(self.source)],
            "target": _full_path(self.target),
            "source_labels": _full_path(self.source_labels),
            "target_labels": _full_path(self.target_labels),
        }
        for name in ("backbone", "student"):
            network = getattr(self, name)
            if network.endswith(".keras") or "/" in network:
                paths[name] = _full_path(network)
        return self.updated(paths)

    @property
    def reading(self) -> Reading:
        """How the data are read."""
        is_own = self.backbone.endswith(".keras")
        return Reading(
            label_column=self.label_column,
            ignore_columns=self.ignore_columns,
            column_types=tuple(map(parsers.column_type, self.column_types)),
            skip_unreadable=self.skip_unreadable,
            expects_images=None if is_own else self.backbone != "mlp",
            preparation=Preparation.NONE if is_own else Preparation.ALL,
        )

    def for_data(self, target: Domain) -> "Config":
        """Returns the settings with `mlp` for a table, in the place of a default for images."""
        if target.is_vectors and self.backbone in REPLACED_FOR_TABLES:
            return self.model_copy(update={"backbone": "mlp"})
        return self

    def data_settings(self) -> dict[str, Any]:
        """Returns the arguments of `read_inputs`."""
        return {name: getattr(self, name) for name in (*INPUT_SETTINGS, "unknown", "reading")}

    def as_text(self) -> dict[str, str]:
        """Returns each setting as a user would type it."""
        return {name: parsers.as_text(getattr(self, name), quoted=True) for name in SETTINGS}


SETTINGS = Config.model_fields


def help_of(name: str) -> str:
    """Returns what a setting means, on one line."""
    return " ".join(str(SETTINGS[name].description).split())


def _check_is_setting(name: str, place: str) -> None:
    if name in REMOVED_SETTINGS:
        raise UserError(f"{place} was removed. {REMOVED_SETTINGS[name]}")
    if name not in SETTINGS:
        (nearest,) = difflib.get_close_matches(name, SETTINGS, n=1, cutoff=0)
        raise UserError(f"{place} is not a setting. Did you mean {nearest}?")


def _check_descriptions(classes: str, place: str) -> None:
    """Refuses a line of class names in which a description could be taken for a name."""
    has_loose_comma = re.search(r": [^,]*,[^:,]+(,|$)", classes) and '"' not in classes
    if has_loose_comma or re.search(r":[^\W\d]", classes):
        raise UserError(
            f"{place} does not show where its descriptions start and end. Write each as `name: "
            "description` without a comma, and a name that has none as `name:`. Or list them in "
            "the YAML file of --config."
        )


def _full_path(spec: str) -> str:
    return str(Path(spec).expanduser().absolute()) if parsers.exists(spec) else spec
