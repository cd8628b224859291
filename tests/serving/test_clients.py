"""The example clients, against stand-ins for Serving's documented API and against Serving."""

import runpy
import shutil
import socket
import subprocess
import threading

import numpy as np
import pytest

from tests.serving import stand_ins

pytestmark = pytest.mark.slow


@pytest.fixture
def rest_server(cnn_session):
    with stand_ins.rest_server(cnn_session) as address:
        yield address


@pytest.fixture
def grpc_server(cnn_session):
    with stand_ins.grpc_server(cnn_session) as address:
        yield address


@pytest.fixture
def check_client(repository, cnn, photos, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.syspath_prepend(repository / "examples")
    paths = [tmp_path / f"photo-{index}" for index in range(3)]
    for path, content in zip(paths, photos[0], strict=True):
        path.write_bytes(content)
    expected = np.concatenate([cnn(image[None].astype("float32")) for image in photos[1]])

    def check(api, server):
        main = runpy.run_path(str(repository / "examples" / f"{api}_client.py"))["main"]
        arguments = [*map(str, paths), f"--server={server}", "--batch_size=2"]
        main(arguments)
        rows = [line.split("\t") for line in capsys.readouterr().out.splitlines()]
        assert [row[0] for row in rows] == list(map(str, paths))
        assert [row[1] for row in rows] == [cnn.class_names[i] for i in expected.argmax(axis=1)]
        np.testing.assert_allclose([float(row[2]) for row in rows], expected.max(1), atol=1e-3)
        with pytest.raises(SystemExit, match="not found"):
            main([*arguments, "--model=other"])

    return check


@pytest.mark.parametrize("api", ["rest", "grpc"])
def test_client_against_a_stand_in(api, check_client, request):
    check_client(api, request.getfixturevalue(f"{api}_server"))


@pytest.mark.skipif(not shutil.which("tensorflow_model_server"), reason="Serving is not on PATH")
def test_clients_against_tensorflow_serving(check_client, cnn_version):
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        ports = {"grpc": a.getsockname()[1], "rest": b.getsockname()[1]}
    command = [
        *("tensorflow_model_server", f"--port={ports['grpc']}", f"--rest_api_port={ports['rest']}"),
        *("--model_name=fisher_da", f"--model_base_path={cnn_version.parent}"),
        *("--enable_batching", "--max_num_load_retries=0"),
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        deadline = threading.Timer(120, server.kill)
        deadline.start()
        try:
            assert any("Exporting HTTP/REST API" in line for line in server.stderr)
            for api, port in ports.items():
                check_client(api, f"127.0.0.1:{port}")
        finally:
            deadline.cancel()
            server.kill()
