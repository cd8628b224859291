"""The example clients, against stand-ins for Serving's documented API and against Serving."""

import base64
import http.server
import json
import runpy
import shutil
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc


@pytest.fixture
def rest_server(cnn_session):
    def from_json(value):
        return base64.b64decode(value["b64"], validate=True) if isinstance(value, dict) else value

    def to_json(name, value):
        if not isinstance(value, bytes):
            return value.tolist()
        is_binary = name.endswith("_bytes")
        return {"b64": base64.b64encode(value).decode()} if is_binary else value.decode()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if self.path != "/v1/models/fisher_da:predict":
                return self.answer(404, {"error": "Servable not found"})
            rows = request["instances"]
            inputs = {name: [from_json(row[name]) for row in rows] for name in rows[0]}
            outputs = cnn_session(request.get("signature_name", "serving_default"), **inputs)
            rows = [{k: to_json(k, x[i]) for k, x in outputs.items()} for i in range(len(rows))]
            self.answer(200, {"predictions": rows})

        def answer(self, status, body):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def grpc_server(cnn_session):
    class Service(prediction_service_pb2_grpc.PredictionServiceServicer):
        def Predict(self, request, context):
            if request.model_spec.name != "fisher_da":
                context.abort(grpc.StatusCode.NOT_FOUND, "Servable not found")
            inputs = {name: tf.make_ndarray(value) for name, value in request.inputs.items()}
            outputs = cnn_session(request.model_spec.signature_name, **inputs)
            tensors = {name: tf.make_tensor_proto(value) for name, value in outputs.items()}
            return predict_pb2.PredictResponse(outputs=tensors)

    server = grpc.server(ThreadPoolExecutor(1))
    prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(Service(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    yield f"127.0.0.1:{port}"
    server.stop(None).wait()


@pytest.fixture
def check_client(repository, cnn, photos, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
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
