"""Servers that follow TensorFlow Serving's documented API. Each yields its address.

A `session` takes a signature's name and its inputs, and returns its outputs as arrays.
"""

import base64
import contextlib
import http.server
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc


class Session:
    def __init__(self, version):
        self.session = tf.compat.v1.Session(graph=tf.Graph())
        with self.session.graph.as_default():
            self.graph = tf.compat.v1.saved_model.load(self.session, ["serve"], str(version))

    def __call__(self, signature="serving_default", /, **inputs):
        tensors = self.graph.signature_def[signature]
        feeds = {tensors.inputs[name].name: value for name, value in inputs.items()}
        return self.session.run({name: x.name for name, x in tensors.outputs.items()}, feeds)


@contextlib.contextmanager
def rest_server(session):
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
            outputs = session(request.get("signature_name", "serving_default"), **inputs)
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


@contextlib.contextmanager
def grpc_server(session):
    class Service(prediction_service_pb2_grpc.PredictionServiceServicer):
        def Predict(self, request, context):
            if request.model_spec.name != "fisher_da":
                context.abort(grpc.StatusCode.NOT_FOUND, "Servable not found")
            inputs = {name: tf.make_ndarray(value) for name, value in request.inputs.items()}
            outputs = session(request.model_spec.signature_name, **inputs)
            tensors = {name: tf.make_tensor_proto(value) for name, value in outputs.items()}
            return predict_pb2.PredictResponse(outputs=tensors)

    server = grpc.server(ThreadPoolExecutor(1))
    prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(Service(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    yield f"127.0.0.1:{port}"
    server.stop(None).wait()
