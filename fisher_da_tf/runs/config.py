"""Every setting, defined once. Flags, `--help` and config files derive from this."""

import dataclasses
import difflib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fisher_da_tf.data.readers.options import Reading
from fisher_da_tf.errors import UserError
from fisher_da_tf.runs import parsers
from fisher_da_tf.runs.parsers import (
    boolean,
    choice,
    number,
    optional,
    several,
    share,
    whole,
)

FORMAT_VERSION = 2  # Of run folders and of the config files that we write.

DATA_SETTINGS = (
    "source",
    "target",
    "target_labels",
    "new_classes",
    "label_column",
    "ignore_columns",
    "skip_unreadable",
)
TRANSFERS = ("adversarial", "mmd", "coral", "dan", "jan", "mada", "cdan", "mcc", "none")
VALIDATORS = ("information", "ami", "ensv", "iwcv", "source_accuracy", "last", "taught")


def _setting(default: Any, parser: parsers.Parser, help_text: str) -> Any:
    return dataclasses.field(default=default, metadata={"parser": parser, "help": help_text})


@dataclasses.dataclass(frozen=True)
class Config:
    """A run's settings. The defaults are those of the `fast` config."""

    source: str = _setting(
        "",
        str,
        "Labelled data: class folders, a list, a table, an .npz, tfds:NAME[:SPLIT], or an earlier "
        "run's folder. Several may be given, with commas between.",
    )
    target: str = _setting("", str, "The data to adapt to: the same, or a flat folder of images.")
    workdir: str = _setting("", str, "The run's folder. The same command resumes a run in it.")
    target_labels: str = _setting(
        "", str, "A CSV of answers for a few target examples, as `fisher-da label` writes it."
    )
    new_classes: tuple[str, ...] = _setting(
        (), parsers.names, "Classes in --target_labels that the source lacks, with commas between."
    )
    label_column: str = _setting("label", str, "The column of a table that holds the labels.")
    ignore_columns: tuple[str, ...] = _setting(
        (), parsers.names, "Columns of a table that are not features, with commas between."
    )
    skip_unreadable: bool = _setting(False, boolean, "Leave out unreadable images, and go on.")
    unknown: str = _setting(
        "",
        parsers.answer,
        "A name that the model may answer for an example of none of the source's classes.",
    )

    backbone: str = _setting(
        "resnet50",
        parsers.name,
        "resnet50, resnet18, dinov2_small, dinov2_base, siglip_base, siglip2_base, small_cnn, mlp, "
        "a KerasHub preset, hf:// handle or folder, or a .keras file.",
    )
    finetune: str = _setting(
        "none",
        choice("all", "last_stage", "none"),
        "What of a pretrained backbone trains: all, last_stage or none.",
    )
    refine: str = _setting(
        "none",
        choice("all", "last_stage", "none"),
        "What of the backbone a further stage trains, after the frozen one: all, last_stage or "
        "none. It is kept only if the validators prefer it.",
    )
    refine_steps: int = _setting(200, whole(1), "The steps of that stage.")
    student: str = _setting(
        "",
        parsers.name_or_none,
        "A smaller backbone, such as resnet18, that learns from the adapted model and replaces it.",
    )
    student_steps: int = _setting(
        200, whole(0), "The steps for which the student's last stage trains, after its head."
    )
    last_blocks: int = _setting(
        1, whole(1, 1000), "How many of a transformer's blocks count as its last stage."
    )
    batch_norm: str = _setting(
        "frozen",
        choice("frozen", "batch"),
        "Whether a pretrained backbone keeps its statistics (frozen) or uses each batch's (batch).",
    )
    screen_columns: bool = _setting(
        True,
        boolean,
        "Have mlp leave out a table's ids, dates and constant columns, and fill in missing values.",
    )
    squash_columns: bool = _setting(
        True, boolean, "Have mlp draw in a table's values that lie far from the source's."
    )
    pooling: str = _setting(
        "cubic",
        choice("average", "cubic"),
        "How a pretrained feature map becomes a vector: its average, or its cubic mean.",
    )
    views: str = _setting(
        "center",
        choice("center", "mirror", "ten_crop"),
        "The views of an image that are cached, and averaged to predict: center, mirror (two) "
        "or ten_crop.",
    )
    reduce_jpegs: bool = _setting(
        True, boolean, "Decode a large JPEG at no more than the size that the backbone needs."
    )
    center_domains: bool = _setting(True, boolean, "Subtract each domain's own mean feature.")
    feature_length: float | None = _setting(
        20.0, optional(number(0)), "The length that the backbone's output is scaled to, or none."
    )
    bottleneck: int = _setting(256, whole(1, 16_384), "The width of the adapted features.")
    prediction: str = _setting(
        "linear", choice("linear", "nearest_center"), "linear, or nearest_center."
    )

    task_loss: str = _setting(
        "cross_entropy", choice("cross_entropy", "hinge"), "cross_entropy, or hinge."
    )
    fisher: str = _setting(
        "trace_ratio",
        choice("trace_ratio", "trace_difference", "none"),
        "The Fisher loss: trace_ratio, trace_difference or none.",
    )
    fisher_weight: float | None = _setting(
        None,
        optional(number(0)),
        "λ0. Unless it is set, 0.1 for the trace ratio and 1e-4 for the trace difference.",
    )
    between_weight: float = _setting(1.0, number(0), "λb, in the trace difference.")
    entropy_weight: float = _setting(0.0, number(0), "λ1, for the target's entropy.")
    transfer: tuple[str, ...] = _setting(
        ("none",), several(choice(*TRANSFERS)), f"One or a comma list of: {', '.join(TRANSFERS)}."
    )
    transfer_weight: tuple[float, ...] = _setting(
        (1.0,), several(number(0)), "λ2: one for all criteria, or one each."
    )
    ramp_steps: int = _setting(
        10_000, whole(0), "The length of the adversarial criteria's ramp; 0 for none."
    )
    ramp_gamma: float = _setting(10.0, number(0), "γ, the steepness of that ramp.")
    discriminator_dropout: float = _setting(0.5, number(0, 1), "Their discriminator's dropout.")
    teacher: str = _setting(
        "committee",
        choice("committee", "discriminant"),
        "What labels the target: committee, or discriminant, which pulls towards even shares.",
    )
    pseudo_label_weight: float = _setting(1.0, number(0), "The weight of the teacher's labels.")
    class_shares: str = _setting(
        "estimate",
        choice("estimate", "source"),
        "The target's class shares: estimate them, or take those of the source.",
    )
    calibrate: bool = _setting(True, boolean, "Make confidence the chance of being right.")

    steps: int = _setting(600, whole(1), "The most steps to train. A larger value extends a run.")
    batch_size: int = _setting(36, whole(1, 65_536), "Examples per domain, over all replicas.")
    learning_rate: float = _setting(
        3e-3, number(0), "η0 of the backbone. New layers learn ten times as fast."
    )
    weight_decay: float = _setting(5e-4, number(0), "Added to the gradient.")
    max_gradient_norm: float | None = _setting(
        1.0, optional(number(0)), "The length that each weight's gradient is cut to, or none."
    )
    balance_source: float = _setting(
        0.5,
        share,
        "How far rare source classes are drawn more often: 0 for not at all, 1 for equally.",
    )
    seed: int = _setting(0, whole(0, 2**31 - 1), "Fixes initial weights and data order.")
    checkpoint_every: int = _setting(100, whole(1), "Steps between checkpoints.")
    validator: str = _setting(
        "information",
        choice(*VALIDATORS),
        f"What selects the checkpoint: {', '.join(VALIDATORS)}. With --target_labels, taught "
        "selects it in the place of information.",
    )
    patience: int | None = _setting(
        2500, optional(whole(1)), "Stop this many steps after the best checkpoint, or none."
    )

    precision: str = _setting(
        "auto",
        choice("auto", "float32", "mixed_bfloat16", "mixed_float16"),
        "The backbone's precision: auto, float32, mixed_bfloat16 or mixed_float16.",
    )
    strategy: str = _setting(
        "auto",
        choice("auto", "mirrored", "multi_worker"),
        "auto (all visible GPUs), mirrored, or multi_worker (from TF_CONFIG).",
    )
    cpu_replicas: int = _setting(1, whole(1, 64), "Logical CPU devices, to try out replicas.")
    cache_dir: str = _setting(
        "", str, "Where features and decoded images are kept. Your cache folder by default."
    )

    def updated(self, values: Mapping[str, object], origin: str = "") -> "Config":
        """Returns a copy with `values`, each read as its flag would be.

        Args:
            values: Settings by name, as text or as Python values.
            origin: Where the values are written, for messages. Flags by default.
        """
        parsed = {}
        for name, value in values.items():
            place = f"{origin}: {name}" if origin else f"--{name}"
            if name not in SETTINGS:
                (nearest,) = difflib.get_close_matches(name, SETTINGS, n=1, cutoff=0)
                raise UserError(f"{place} is not a setting. Did you mean {nearest}?")
            text = parsers.as_text(value, quoted=name in ("new_classes", "ignore_columns"))
            try:
                parsed[name] = SETTINGS[name].metadata["parser"](text)
            except ValueError as error:
                raise UserError(f"{place} must be {error}, not {text!r}.") from error
        return dataclasses.replace(self, **parsed)

    def check(self) -> None:
        """Refuses settings that are missing or contradict one another."""
        for name in ("source", "target", "workdir"):
            if not getattr(self, name):
                raise UserError(f"--{name} is missing. {SETTINGS[name].metadata['help']}")
        if not self.target_labels and (self.new_classes or self.validator == "taught"):
            flag = "--new_classes" if self.new_classes else "--validator=taught"
            raise UserError(f"{flag} needs answers. Give their file as --target_labels.")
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
        networks = {"backbone": self.backbone, "student": self.student}
        names = [name for name, x in networks.items() if x.endswith(".keras") or "/" in x]
        names += ["target", "target_labels"]
        paths = {name: _full_path(getattr(self, name)) for name in names}
        return self.updated({**paths, "source": [*map(_full_path, parsers.paths(self.source))]})

    @property
    def reading(self) -> Reading:
        """How the data are read."""
        is_own = self.backbone.endswith(".keras")
        return Reading(
            label_column=self.label_column,
            ignore_columns=self.ignore_columns,
            skip_unreadable=self.skip_unreadable,
            expects_images=None if is_own else self.backbone != "mlp",
        )

    @property
    def screens(self) -> bool:
        """Whether a table's columns are screened. A user's network takes them as they are."""
        return self.screen_columns and not self.backbone.endswith(".keras")

    def data_settings(self) -> dict[str, Any]:
        """Returns the arguments of `read_inputs`."""
        names = "source", "target", "target_labels", "new_classes", "unknown", "reading", "screens"
        return {name: getattr(self, name) for name in names}

    def as_text(self) -> dict[str, str]:
        """Returns each setting as a user would type it."""
        return {name: parsers.as_text(getattr(self, name), quoted=True) for name in SETTINGS}


def _full_path(spec: str) -> str:
    return str(Path(spec).expanduser().absolute()) if parsers.exists(spec) else spec


SETTINGS = {field.name: field for field in dataclasses.fields(Config)}
