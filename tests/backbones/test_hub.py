"""Downloading and caching, against a made-up Hub on this machine."""

import contextlib
import hashlib
import http.server
import json
import re
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import huggingface_hub.constants
import kagglehub
import keras_hub
import numpy as np
import pytest
import requests
from safetensors.numpy import save_file

from fisher_da_tf.backbones.encoder import Encoder
from fisher_da_tf.backbones.hub import load_tensors, local_file, local_preset
from fisher_da_tf.backbones.loading import WeightsUnavailableError, load_backbone
from fisher_da_tf.backbones.presets import PRESETS
from fisher_da_tf.errors import UserError
from tests.backbones import tiny_towers

HANDLE = "hf://made/up"
OLD_COMMIT = "0" * 40  # It has the tag v1.
LONG = 100_000


class Hub(http.server.BaseHTTPRequestHandler):
    """Serves `server.folder` as the repository made/up, or fails with `server.status`.

    Each number in `server.breaks` cuts one long answer short after that many bytes.
    """

    def do_HEAD(self):
        server = self.server
        repository, _, rest = self.path.partition("/resolve/")
        revision, _, name = rest.partition("/")
        server.asked.append((self.command, name))
        server.tokens.add(self.headers["Authorization"])
        commit = {"main": server.commit, "v1": OLD_COMMIT}.get(revision, revision)
        folder = server.old_folder if commit == OLD_COMMIT else server.folder
        status = 200
        headers = {"X-Repo-Commit": commit}
        body = b""
        if server.status:
            status, headers = server.status, {}
        elif repository != "/made/up":
            status, headers = 404, {"X-Error-Code": "RepoNotFound"}
        elif commit not in (server.commit, OLD_COMMIT):
            status, headers = 404, {"X-Error-Code": "RevisionNotFound"}
        elif server.storage and self.headers["Range"]:
            status, headers = 302, {"Location": server.storage + self.path}
        elif (folder / name).is_file():
            body = (folder / name).read_bytes()
            headers["ETag"] = hashlib.sha256(body).hexdigest()
            if server.has_ranges and self.headers["Range"]:
                first, last = map(int, re.findall("[0-9]+", self.headers["Range"]))
                headers["Content-Range"] = f"bytes {first}-{last}/{len(body)}"
                status, body = 206, body[first : last + 1]
        else:
            status = 404
            headers = headers | {"X-Error-Code": "EntryNotFound"} if server.tells_absence else {}
        self.send_response(status)
        for header in (headers | {"Content-Length": len(body)}).items():
            self.send_header(*header)
        self.end_headers()
        if self.command == "GET":
            if server.breaks and status == 206 and len(body) > LONG:
                body = body[: server.breaks.pop(0)]
            if name == "model.safetensors":
                server.sent.append(len(body))
            self.wfile.write(body)

    do_GET = do_HEAD

    def log_message(self, *args):
        pass


@pytest.fixture(scope="module")
def preset(tmp_path_factory, randomize):
    """A tiny ResNet's folder, and its weights."""
    folder = tmp_path_factory.mktemp("preset")
    network = keras_hub.models.ResNetBackbone([64], [3], [64, 4], [1, 1], [1, 2], "basic_block")
    randomize(network).save_to_preset(str(folder))
    keras_hub.layers.ResNetImageConverter(scale=0.5, offset=-3.0).save_to_preset(str(folder))
    return folder, network.get_weights()


@contextlib.contextmanager
def serving(folder):
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.address = f"http://127.0.0.1:{server.server_port}"
    server.folder = folder
    server.old_folder = folder.with_name("old")
    server.status = None
    server.commit = "a" * 40
    server.tells_absence = True
    server.has_ranges = True
    server.storage = None
    server.breaks = []
    server.asked = []
    server.sent = []
    server.tokens = set()
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    with server:
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def server(preset, tmp_path):
    with serving(shutil.copytree(preset[0], tmp_path / "repository")) as server:
        yield server


@pytest.fixture
def hub(server, tmp_path, monkeypatch):
    address = server.address
    for name, value in {
        "ENDPOINT": address,
        "HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/resolve/{revision}/{filename}",
        "HF_HUB_CACHE": str(tmp_path / "cache"),
        "HF_HUB_OFFLINE": False,
        "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
        "HF_HUB_DISABLE_TELEMETRY": True,
    }.items():
        monkeypatch.setattr(huggingface_hub.constants, name, value)
    monkeypatch.setattr(time, "sleep", lambda seconds: None)  # Between the client's retries.
    return server


def go_down(hub):
    hub.status = 503
    hub.asked.clear()


def downloads(hub):
    return sorted(name for method, name in hub.asked if method == "GET")


def assert_loads(preset):
    backbone = load_backbone(HANDLE)
    assert backbone.identity == repr((HANDLE, 0.5, -3.0))  # Not the cache's folder.
    found = [weight for stage in backbone.stages for weight in stage.get_weights()]
    for weight, expected in zip(found, preset[1], strict=True):
        np.testing.assert_array_equal(weight, expected)


def test_what_was_downloaded_once_loads_without_a_request(hub, preset):
    assert_loads(preset)
    assert downloads(hub) == ["config.json", "image_converter.json", "model.weights.h5"]
    go_down(hub)
    assert_loads(preset)
    assert hub.asked == []


@pytest.mark.parametrize("lost", ["config.json", "model.weights.h5", "image_converter.json"])
@pytest.mark.parametrize("commit", ["a" * 40, "b" * 40], ids=["same", "moved_on"])
def test_a_partly_filled_cache_is_completed(hub, preset, lost, commit):
    for path in hub.folder.iterdir():
        if path.name != lost:
            huggingface_hub.hf_hub_download("made/up", path.name)
    hub.asked.clear()
    hub.commit = commit
    assert_loads(preset)
    assert downloads(hub) == [lost]
    go_down(hub)
    assert_loads(preset)
    assert hub.asked == []


@pytest.mark.parametrize("tells_absence", [True, False])
@pytest.mark.parametrize("kind", ["architecture", "model_type"])
@pytest.mark.parametrize("shards", [[], ["one.safetensors", "two.safetensors"]])
def test_safetensors_whole_or_in_shards_need_no_second_request(hub, kind, shards, tells_absence):
    hub.tells_absence = tells_absence
    (hub.folder / "config.json").write_text(json.dumps({kind: "made_up"}))
    names = shards or ["model.safetensors"]
    for name in names:
        save_file({name: np.zeros(1)}, hub.folder / name)
    if shards:
        index = {"weight_map": {name: name for name in shards}}
        (hub.folder / "model.safetensors.index.json").write_text(json.dumps(index))
    folder = local_preset(HANDLE)
    assert set(names) <= {path.name for path in Path(folder).iterdir()}
    go_down(hub)
    assert local_preset(HANDLE) == folder
    assert hub.asked == []


@pytest.mark.parametrize(
    ("lacking", "message"),
    [("image_converter.json", "how to scale pixels"), ("model.weights.h5", "Could not load")],
)
def test_a_file_that_the_repository_lacks_is_asked_for_once_and_is_no_outage(hub, lacking, message):
    (hub.folder / lacking).unlink()
    for _ in range(2):
        hub.asked.clear()
        with pytest.raises(UserError, match=message) as caught:
            load_backbone(HANDLE)
        assert caught.type is UserError
    assert hub.asked == []


@pytest.mark.parametrize("cached", [[], ["config.json"], ["config.json", "model.weights.h5"]])
def test_an_outage_before_all_is_cached_makes_the_weights_unavailable(hub, cached):
    for name in cached:
        huggingface_hub.hf_hub_download("made/up", name)
    go_down(hub)
    with pytest.raises(WeightsUnavailableError, match="--backbone=path/to/folder"):
        load_backbone(HANDLE)


@pytest.fixture
def siglip(hub):
    """The weights of a SigLIP on the Hub, whose text encoder is by far the larger part."""
    rng = np.random.default_rng(0)
    weights = tiny_towers.tensors("siglip") | {
        "logit_scale": np.array([4.5], "float32"),
        "text_model.a": rng.random((300, 100), "float32"),
        "text_model.tokens": rng.random((2000, 100), "float32"),
        "text_model.z": rng.random((400, 100), "float32"),
    }
    tiny_towers.write(hub.folder, "siglip", weights)
    return weights


def text_bytes(siglip):
    return sum(x.nbytes for name, x in siglip.items() if name.startswith("text_model."))


def assert_has_text(siglip):
    text = load_tensors(HANDLE, "text_model.")
    for name in ("a", "z"):
        np.testing.assert_array_equal(text[name], siglip[f"text_model.{name}"])
    return text


@pytest.mark.parametrize("has_ranges", [True, False])
def test_an_image_tower_comes_alone_if_it_can_and_then_needs_no_request(hub, siglip, has_ranges):
    hub.has_ranges = has_ranges
    first = load_backbone(HANDLE)
    assert (sum(hub.sent) < 20_000) == has_ranges
    assert first.weights_digest() == load_backbone(str(hub.folder)).weights_digest()
    go_down(hub)
    assert load_backbone(HANDLE).fingerprint(6) == first.fingerprint(6)
    assert hub.asked == []


def test_a_whole_file_in_the_cache_is_used_as_it_is(hub, siglip):
    for name in ("config.json", "model.safetensors"):
        huggingface_hub.hf_hub_download("made/up", name)
    go_down(hub)
    rows = assert_has_text(siglip).rows("tokens", [1999, 3, 3])
    np.testing.assert_array_equal(rows, siglip["text_model.tokens"][[1999, 3, 3]])
    assert hub.asked == []


def test_a_tower_in_shards_loads_and_then_needs_no_request(hub, siglip):
    (hub.folder / "model.safetensors").rename(hub.folder / "one.safetensors")
    index = {"weight_map": dict.fromkeys(siglip, "one.safetensors")}
    (hub.folder / "model.safetensors.index.json").write_text(json.dumps(index))
    assert_has_text(siglip)
    go_down(hub)
    assert_has_text(siglip)
    assert hub.asked == []


def test_scalars_and_small_files_come_from_the_commit_of_the_config(hub, siglip):
    (hub.folder / "tokenizer.model").write_text("words")
    assert load_tensors(HANDLE, "logit_")["scale"] == 4.5
    with pytest.raises(ValueError, match=r"Its weights lack audio_model\.a"):
        load_tensors(HANDLE, "audio_model.")["a"]
    for handle in (HANDLE, str(hub.folder)):
        assert local_file(handle, "tokenizer.model").read_text() == "words"
        assert local_file(handle, "absent") is None
    assert local_file(HANDLE, "tokenizer.model").parent.name == hub.commit


def test_a_broken_download_goes_on_where_it_was_in_this_run_or_the_next(hub, siglip):
    hub.breaks = [1000, 1000, 200_000, 5000, *[0] * 4]
    with pytest.raises(ConnectionError):
        assert_has_text(siglip)
    hub.sent.clear()
    assert_has_text(siglip)
    assert hub.sent == [text_bytes(siglip) - 207_000]


def test_downloads_at_once_fetch_the_tensors_once(hub, siglip):
    load_tensors(HANDLE, "logit_")
    hub.sent.clear()
    with ThreadPoolExecutor(4) as pool:  # Each takes the file's lock as a process does.
        list(pool.map(assert_has_text, [siglip] * 4))
    assert hub.sent == [text_bytes(siglip)]


def test_the_log_gives_the_size_before_the_download(hub, capsys):
    tiny_towers.write(hub.folder, "siglip", {"text_model.a": np.zeros(750_000, "float32")})
    hub.breaks = [0] * 5
    with pytest.raises(ConnectionError):
        load_tensors(HANDLE, "text_model.")
    assert re.search(r"(?s)Downloading 3 MB of made/up.*/3\.00M", capsys.readouterr().err)


def test_the_token_goes_to_the_hub_and_not_where_it_redirects(hub, siglip, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", False)
    monkeypatch.setenv("HF_TOKEN", "made-up")
    with serving(hub.folder) as storage:
        hub.storage = storage.address
        assert_has_text(siglip)
    assert hub.tokens == {"Bearer made-up"}
    assert storage.tokens == {None}


@pytest.mark.parametrize("cached", [[], ["config.json", "preprocessor_config.json"]])
def test_offline_mode_makes_no_request(hub, siglip, cached, monkeypatch):
    for name in cached:
        huggingface_hub.hf_hub_download("made/up", name)
    hub.asked.clear()
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(WeightsUnavailableError, match="HF_HUB_OFFLINE"):
        load_backbone(HANDLE)
    assert hub.asked == []


@pytest.mark.parametrize("status", [401, 403])
@pytest.mark.parametrize("cached", [[], ["config.json"]])
def test_a_refusal_gives_its_status_and_names_the_token(hub, siglip, status, cached):
    for name in cached:
        huggingface_hub.hf_hub_download("made/up", name)
    hub.status = status
    with pytest.raises(WeightsUnavailableError, match=f"(?s)answered {status}.*HF_TOKEN"):
        load_backbone(HANDLE)


@pytest.mark.parametrize(
    ("config", "family"),
    [
        ({"model_type": "bert"}, "bert in transformers"),
        ({"model_type": "resnet"}, "resnet in transformers"),
        ({"architecture": "convnext_tiny"}, "convnext_tiny in timm"),
    ],
)
def test_another_family_is_refused_by_its_config_with_a_list_of_ours(hub, config, family):
    (hub.folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(UserError, match=f"(?s){family}.*siglip_base.*SigLIP.*ResNet") as caught:
        load_backbone(HANDLE)
    assert caught.type is UserError
    assert {name for _, name in hub.asked} == {"config.json"}


def cache_key(backbone):
    return Encoder(backbone, len(backbone.stages), "center", "float32").fingerprint


@pytest.mark.parametrize("revision", [OLD_COMMIT, "v1"])
def test_a_revision_gives_its_own_weights_and_then_needs_no_request(hub, revision):
    weights = tiny_towers.tensors("vit")
    tiny_towers.write(hub.old_folder, "vit", weights)
    tiny_towers.write(hub.folder, "vit", {name: 2 * value for name, value in weights.items()})
    newest = load_backbone(HANDLE)
    old = load_backbone(f"{HANDLE}@{revision}")
    token = weights["vit.embeddings.cls_token"]
    np.testing.assert_array_equal(old.stages[1].class_token.numpy(), token)
    np.testing.assert_array_equal(newest.stages[1].class_token.numpy(), 2 * token)
    assert cache_key(old) != cache_key(newest)
    go_down(hub)
    assert cache_key(load_backbone(f"{HANDLE}@{revision}")) == cache_key(old)
    assert hub.asked == []


@pytest.mark.parametrize(
    ("revision", "message"), [("v9", "has no revision v9"), ("", "follow the @")]
)
def test_a_wrong_revision_is_named_and_is_no_outage(hub, revision, message):
    with pytest.raises(UserError, match=message) as caught:
        load_backbone(f"{HANDLE}@{revision}")
    assert caught.type is UserError


def test_a_preset_keeps_the_identity_that_runs_stored_and_its_cache_follows_its_pin(
    hub, monkeypatch
):
    weights = tiny_towers.tensors("vit")
    tiny_towers.write(hub.old_folder, "vit", {name: 2 * value for name, value in weights.items()})
    tiny_towers.write(hub.folder, "vit", weights)
    unpinned = load_backbone(HANDLE)
    go_down(hub)  # What was downloaded as `main` serves for its commit.
    monkeypatch.setitem(PRESETS, "tiny", f"{HANDLE}@{hub.commit}")
    pinned = load_backbone("tiny")
    assert pinned.identity == unpinned.identity
    assert cache_key(pinned) == cache_key(unpinned)
    hub.status = None
    monkeypatch.setitem(PRESETS, "tiny", f"{HANDLE}@{OLD_COMMIT}")
    assert cache_key(load_backbone("tiny")) != cache_key(pinned)


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_is_pinned_to_a_commit(name):
    assert re.fullmatch(r"hf://[^/@]+/[^/@]+@[0-9a-f]{40}", PRESETS[name])


def test_a_missing_repository_makes_the_weights_unavailable(hub):
    with pytest.raises(WeightsUnavailableError, match="hf://no/such"):
        load_backbone("hf://no/such")


def test_damaged_weights_and_a_malformed_handle_are_no_outage(hub):
    (hub.folder / "model.weights.h5").write_bytes(b"damaged")
    for handle in (HANDLE, "hf://far/too/many/parts"):
        with pytest.raises(UserError, match="Could not load") as caught:
            load_backbone(handle)
        assert caught.type is UserError


def test_an_outage_of_kaggle_makes_the_weights_unavailable(monkeypatch):
    def fail(*args):
        raise requests.ConnectionError("No route.")

    monkeypatch.setattr(kagglehub, "model_download", fail)
    with pytest.raises(WeightsUnavailableError, match="No route"):
        load_backbone("resnet_18_imagenet")
