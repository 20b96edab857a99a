"""URLs, against a stand-in for S3 that serves a folder on this machine."""

import gzip
import http.server
import threading
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit
from xml.sax.saxutils import escape

import polars as pl
import pytest

import polars_regmetrics as rm
from polars_regmetrics.cli import main
from tests.sources.saving import mae, save

ROWS = pl.DataFrame({"y": [1.0, 2.0], "p": [1.0, 2.5]})


class Bucket(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        url, status, headers = urlsplit(self.path), 200, {}
        file = Path(unquote(url.path).lstrip("/"))
        if "list-type" in url.query:
            body = self.listing(file, parse_qs(url.query).get("prefix", [""])[0])
        elif file.is_file():
            body = file.read_bytes()
            if span := self.headers["Range"]:
                first, last = span.removeprefix("bytes=").split("-")
                places = range(len(body))
                part = (
                    places[int(first) : int(last or len(body)) + 1]
                    if first
                    else places[-int(last) :]
                )
                status, headers = 206, {"Content-Range": f"bytes {part[0]}-{part[-1]}/{len(body)}"}
                body = body[part.start : part.stop]
        else:
            status, body = 404, b""
        self.send_response(status)
        headers |= {"ETag": '"1"', "Last-Modified": self.date_time_string(0)}
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def listing(self, bucket, prefix):
        files = {f.relative_to(bucket).as_posix(): f for f in bucket.rglob("*") if f.is_file()}
        entries = "".join(
            f"<Contents><Key>{escape(key)}</Key><Size>{file.stat().st_size}</Size>"
            "<LastModified>2026-01-01T00:00:00Z</LastModified></Contents>"
            for key, file in sorted(files.items())
            if key.startswith(prefix)
        )
        return f"<ListBucketResult>{entries}</ListBucketResult>".encode()

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def store():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Bucket) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield {
            "aws_endpoint_url": f"http://127.0.0.1:{server.server_port}",
            "aws_allow_http": "true",
            "aws_region": "us-east-1",
            "aws_access_key_id": "test",
            "aws_secret_access_key": "test",
        }
        server.shutdown()


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
@pytest.mark.parametrize("end", ["", "/", "/*/*", "/**/part.*"])
def test_a_bucket_reads_like_a_folder(store, suffix, end):
    for folder in ("g=a", "g=b", "_temporary"):
        save(ROWS, f"bucket/y=1/rows/{folder}/part.{suffix}")
    save("done", "bucket/y=1/rows/_SUCCESS")
    rows = rm.scan(f"s3://bucket/y=1/rows{end}", storage_options=store)
    assert mae(rows, by="g") == [("a", 2, 0, 0.25), ("b", 2, 0, 0.25)]


def test_single_files(store, capsys):
    save(gzip.compress(b'Title\r\ny;p\r\n1;"1,0"\r\n\r\n2;2,5\r\n'), "bucket/y=1/a.csv.gz")
    save(ROWS, "bucket/y=1/plain")
    for name in ("a.csv.gz", "plain"):
        assert mae(rm.scan(f"s3://bucket/y=1/{name}", storage_options=store)) == [(2, 0, 0.25)]
    flags = ["--actual", "y", "--predicted", "p", "--storage-options"]
    assert main(["evaluate", "s3://bucket/y=1/plain", *flags, *map("=".join, store.items())]) == 0
    assert "0.25" in capsys.readouterr().out
    with pytest.raises(OSError, match="nothing"):
        rm.scan("s3://bucket/nothing.parquet", storage_options=store)


def test_the_files_of_a_delta_table_are_refused(store):
    ROWS.write_delta("bucket/table")
    with pytest.raises(ValueError, match="scan_delta"):
        rm.scan("s3://bucket/table/**/*.parquet", storage_options=store)
