"""Labels images through TensorFlow Serving's gRPC API.

It needs tensorflow-serving-api, and pictures.py beside it.

python examples/grpc_client.py photo.jpg other.png
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import grpc
import tensorflow as tf
from pictures import places, read_window, served_bytes
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc


def classify(images: Sequence[bytes], channel: grpc.Channel, model: str) -> list[tuple[str, float]]:
    """Sends encoded images in one request, and returns each one's label and confidence."""
    request = predict_pb2.PredictRequest()
    request.model_spec.name = model
    request.model_spec.signature_name = "serving_default"
    request.inputs["image_bytes"].CopyFrom(tf.make_tensor_proto(images, tf.string))
    service = prediction_service_pb2_grpc.PredictionServiceStub(channel)
    outputs = service.Predict(request, timeout=60).outputs
    labels = [label.decode() for label in outputs["label"].string_val]
    confidences = tf.make_ndarray(outputs["confidence"]).tolist()
    return list(zip(labels, confidences, strict=True))


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", nargs="+", type=Path)
    parser.add_argument("--server", default="localhost:8500")
    parser.add_argument("--model", default="fisher_da")
    parser.add_argument("--batch_size", type=int, default=16)
    parser.add_argument("--assets", type=Path, help="the export's assets/, for deep TIFFs")
    options = parser.parse_args(arguments)
    window = read_window(options.assets)
    try:
        with grpc.insecure_channel(options.server) as channel:
            for start in range(0, len(options.images), options.batch_size):
                paths = options.images[start : start + options.batch_size]
                images = [served_bytes(path, window) for path in paths]
                results = classify(images, channel, options.model)
                for path, (label, confidence) in zip(paths, results, strict=True):
                    print(f"{path}\t{label}\t{confidence:.4f}")
    except grpc.RpcError as error:
        answer = f"{options.server}: {error.code().name}: {error.details()}"
        raise SystemExit(f"{answer}\n{places(paths)}") from error
    except OSError as error:
        raise SystemExit(f"Could not read an image: {error}") from error


if __name__ == "__main__":
    main()
