"""Downloads ranges of bytes from a file on the Hugging Face Hub.

`huggingface_hub` downloads only whole files. Its session is used here too, which honours offline
mode, and drops the token when it is redirected to another host.
"""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from http import HTTPStatus
from pathlib import Path

import filelock
from huggingface_hub import constants, errors, utils

from fisher_da_tf import files

_ATTEMPTS = 5  # In a row, that bring no byte.


class NoRangesError(Exception):
    """The server does not have the file, or sends it only whole."""


def read(url: str, span: range) -> Iterator[bytes]:
    """Yields the bytes at `span`. After a break, it goes on where it was.

    Raises:
        NoRangesError: If the server does not send that range.
        ConnectionError: If it refuses, or stays out of reach.
    """
    failures = 0
    while span:
        try:
            for chunk in _request(url, span):
                span = span[len(chunk) :]
                failures = 0
                yield chunk
            if span:
                raise ConnectionError("The answer ended early.")
        except NoRangesError:
            raise
        except Exception as error:  # The HTTP client's errors have no base in common with these.
            failures += 1
            is_final = isinstance(error, errors.HfHubHTTPError | errors.OfflineModeIsEnabled)
            if is_final or failures == _ATTEMPTS:
                raise ConnectionError(str(error)) from error
            time.sleep(failures)


def save(
    url: str,
    spans: Sequence[range],
    path: Path,
    head: bytes = b"",
    watch: Callable[[Iterator[bytes], int], Iterator[bytes]] | None = None,
) -> None:
    """Writes `head` and the bytes at `spans` to `path`, unless it exists.

    What a broken download has fetched is kept for the next call. A second process waits for the
    first, and then finds the file.

    Args:
        url: Of a file that never changes.
        spans: The ranges, in the order in which they are written.
        path: Appears when it is whole.
        head: What the file starts with.
        watch: Passes the chunks on, and is told how many bytes are to come.
    """
    if path.is_file():
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".incomplete")
    with filelock.FileLock(path.with_suffix(".lock")):
        if path.is_file():
            return
        with files.naming_errors(path), partial.open("ab") as file:
            file.write(head[file.tell() :])
            missing = _without_first(file.tell() - len(head), spans)
            chunks: Iterator[bytes] = (chunk for span in missing for chunk in read(url, span))
            if watch:
                chunks = watch(chunks, sum(map(len, missing)))
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)


def _without_first(count: int, spans: Sequence[range]) -> list[range]:
    rest = []
    for span in spans:
        rest.append(span[count:])
        count = max(0, count - len(span))
    return rest


def _request(url: str, span: range) -> Iterator[bytes]:
    wanted = f"{span.start}-{span.stop - 1}"
    headers = utils.build_hf_headers()
    headers["Range"] = f"bytes={wanted}"
    headers["Accept-Encoding"] = "identity"
    # It waits and asks again while the server is busy.
    with utils.http_stream_backoff(
        "GET",
        url,
        headers=headers,
        timeout=constants.HF_HUB_DOWNLOAD_TIMEOUT,
        retry_on_exceptions=(),
    ) as response:
        if response.status_code in (
            HTTPStatus.NOT_FOUND,
            HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE,
        ):
            raise NoRangesError
        utils.hf_raise_for_status(response)
        if not response.headers.get("Content-Range", "").startswith(f"bytes {wanted}/"):
            raise NoRangesError
        yield from response.iter_bytes()
