import numpy as np
import pytest

from fisher_da_tf.data.domain import Domain
from fisher_da_tf.errors import UserError
from fisher_da_tf.runs.config import TRANSFERS, Config
from fisher_da_tf.runs.config_files import NAMED_CONFIGS, load_config, save_config


@pytest.fixture
def load(tmp_path):
    def load(content, **overrides):
        path = tmp_path / "mine.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_config(str(path), overrides)

    return load


def test_the_default_config_is_what_help_shows():
    assert load_config("accurate") == load_config() == Config()
    assert set(NAMED_CONFIGS) == {"demo", "paper", "fast", "accurate", "best"}


@pytest.mark.parametrize("name", NAMED_CONFIGS)
def test_each_named_config_keeps_a_fisher_term(name):
    config = load_config(name, {"source": "s", "target": "t", "workdir": "w"})
    config.check()
    assert config.fisher == "trace_ratio"


def test_the_papers_config_has_none_of_our_additions():
    config = load_config("paper")
    assert (config.backbone, config.finetune) == ("resnet50_paper", "all")
    assert (config.batch_norm, config.views, config.pooling) == ("batch", "ten_crop", "average")
    assert (config.feature_length, config.max_gradient_norm) == (None, None)
    assert not (config.center_domains or config.pseudo_label_weight or config.balance_source)


def test_the_papers_fisher_weight_goes_with_its_form_of_the_loss():
    assert load_config("paper", {"fisher": "trace_ratio"}).fisher_weight == 1
    assert load_config("paper", {"fisher": "trace_difference"}).fisher_weight is None
    both = {"fisher": "trace_difference", "fisher_weight": 1e-3}
    assert load_config("paper", both).fisher_weight == 1e-3


@pytest.mark.parametrize("name", ["accurate", "fast", "paper"])
def test_a_config_for_photos_takes_a_table(name):
    table = Domain.from_array("table.csv", np.zeros((3, 2)))
    assert load_config(name).for_data(table).backbone == "mlp"


def test_values_are_read_as_flags_are_and_flags_win(load):
    config = load("learning_rate: 1e-4\nseed: 010\nsource: no\nsteps: 1e3\npatience:", steps="7")
    assert config == Config(learning_rate=1e-4, seed=10, source="no", steps=7, patience=None)


@pytest.mark.parametrize(
    "content",
    [
        "\ufefftransfer: mmd, mcc\r\ncenter_domains: No\r\n",
        "---\n# Mine\n\n'transfer': [MMD, mcc]  # two\ncenter_domains: off\nunknown: off\n...\n",
        '{"transfer": ["mmd", "mcc"], "center_domains": false}',
        "transfer:\n  - mmd\n  - mcc\ncenter_domains: 'false'".encode("utf-16"),
    ],
)
def test_files_as_people_save_them(load, content):
    assert load(content) == Config(transfer=("mmd", "mcc"), center_domains=False)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("seed: 1\nlearning_rat: 1", "line 2: learning_rat is not a setting. Did you mean learn"),
        ("fisher: ratio", "line 1: fisher should be one of trace_ratio"),
        ("learning_rate: 0,001", "learning_rate should be a valid number"),
        ("learning_rate: .nan", "learning_rate should be a valid number"),
        ("unknown: true", "unknown should be the name to answer"),
        ("backbone:", "line 1: backbone should be a name"),
        ("steps: 1.5", "steps should be a valid integer"),
        ("calibrate: false", "line 1: calibrate was removed. Leave it out"),
        ("format_version: 4", "Upgrade"),
        ("seed: 1\nseed: 2", "line 2: seed is set twice"),
        ("seed:\n\t1", "not valid YAML.*line 2"),
        ("source: caf\xe9".encode("latin-1"), "UTF-8"),
        ("- seed", "must hold lines of the form"),
        ("source: !!python/name:os.getcwd", "one plain value"),
        ("a: &a [x, x]\nb: [*a, *a]", "line 2: a setting takes one plain value"),
        ("model_class: os:getcwd", "model_class is not a setting"),
        pytest.param("a: " + "[" * 5000, "not valid YAML", id="deep"),
        pytest.param("#" * 70_000, "larger than 64 KB", id="large"),
    ],
)
def test_mistakes_name_the_file_and_the_cause(load, content, message):
    with pytest.raises(UserError, match=f"mine.yaml.*{message}"):
        load(content)


def test_any_config_survives_being_saved(tmp_path):
    rng = np.random.default_rng(0)
    pieces = [*" #:,'\"\\[]{}&*!|>%@-~é写\n\t", "no", "null", "1e-3", "010", "C:\\photos"]
    for _ in range(100):
        config = Config(
            source="".join(rng.choice(pieces, rng.integers(4))),
            learning_rate=float(10 ** rng.uniform(-12, 20)),
            transfer=tuple(map(str, rng.choice(TRANSFERS, rng.integers(1, 4), replace=False))),
            feature_length=[None, 0.5][rng.integers(2)],
            center_domains=bool(rng.integers(2)),
            seed=int(rng.integers(2**31)),
        )
        save_config(config.updated({"workdir": "here"}), tmp_path / "saved.yaml")
        assert load_config(str(tmp_path / "saved.yaml")) == config


def test_a_garbled_file_is_read_or_refused_but_never_crashes(load):
    rng = np.random.default_rng(0)
    clean, refused = NAMED_CONFIGS["paper"].read_bytes(), 0
    for _ in range(300):
        content = np.frombuffer(clean, "uint8").copy()
        content[rng.integers(len(clean), size=2)] = rng.choice(list(b'\0\t\n !"#&*-:?[{\xff1e'), 2)
        try:
            load(content.tobytes())
        except UserError:
            refused += 1
    assert 0 < refused < 300
