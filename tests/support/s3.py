"""A real S3 server, SeaweedFS from conda-forge, on free loopback ports and gone afterwards."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import pytest

from hop_lineage_provider.core.files import scheme_of, to_path
from hop_lineage_provider.workspace.settings import Connections
from tests.support.databases import free_port
from tests.support.samples import ROOT

KEY, SECRET, BUCKET = "made-up-key", "made-up-s3-secret", "lineage"
_STARTUP_SECONDS = 90


@dataclass(frozen=True)
class S3Server:
    url: str

    @property
    def options(self):
        return {"key": KEY, "secret": SECRET, "endpoint_url": self.url}

    def connection(self, secret=SECRET):
        """The value of `AIRFLOW_CONN_<ID>`."""
        return json.dumps(
            {"conn_type": "aws", "login": KEY, "password": secret, "extra": {"endpoint_url": self.url}}
        )

    def connections(self):
        options = self.options

        class WithCredentials(Connections):
            def path(self, text):
                return to_path(text, options if scheme_of(text) == "s3" else None)

        return WithCredentials()


@contextmanager
def s3():
    """The bucket `lineage` exists."""
    search = os.pathsep.join((str(ROOT / ".venv" / "seaweedfs" / "bin"), os.environ.get("PATH", "")))
    weed = shutil.which("weed", path=search)
    if weed is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("SeaweedFS (weed) is not installed")
    ports = dict(zip(("master", "volume", "filer", "s3"), _ports(4), strict=True))
    server = S3Server(f"http://127.0.0.1:{ports['s3']}")
    # The client must ask no other host for credentials.
    with (
        tempfile.TemporaryDirectory(prefix="hop-s3-") as folder,
        mock.patch.dict(os.environ, AWS_EC2_METADATA_DISABLED="true"),
    ):
        user = {
            "name": "test",
            "credentials": [{"accessKey": KEY, "secretKey": SECRET}],
            "actions": ["Admin"],
        }
        Path(folder, "s3.json").write_text(json.dumps({"identities": [user]}))
        command = [
            weed,
            "server",
            f"-dir={folder}",
            "-ip=127.0.0.1",
            "-ip.bind=127.0.0.1",
            "-master.telemetry=false",
        ]
        command += ["-s3", "-s3.ip.bind=127.0.0.1", "-s3.port.iceberg=0", f"-s3.config={folder}/s3.json"]
        command += ["-master.volumeSizeLimitMB=64", "-volume.preStopSeconds=0", "-volume.minFreeSpace=0"]
        command += [f"-{part}.port={port}" for part, port in ports.items()]
        with Path(folder, "log").open("w") as log:
            process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        try:
            deadline = time.monotonic() + _STARTUP_SECONDS
            while not _stores(server, ports["s3"]):
                assert process.poll() is None, Path(folder, "log").read_text()
                assert time.monotonic() < deadline, Path(folder, "log").read_text()
                time.sleep(0.2)
            yield server
        finally:
            process.kill()
            process.wait()


def _ports(count):
    """Each part also listens 10000 above its port."""
    found = []
    with ExitStack() as held:
        while len(found) < count:
            port = free_port()
            with suppress(OSError, OverflowError):
                for one in (port, port + 10_000):
                    held.enter_context(socket.socket()).bind(("127.0.0.1", one))
                found.append(port)
    return found


def _stores(server, port):
    with suppress(OSError):
        socket.create_connection(("127.0.0.1", port), 1).close()
        bucket = to_path(f"s3://{BUCKET}", server.options)
        bucket.fs.makedirs(BUCKET, exist_ok=True)
        return bool((bucket / "ready").write_bytes(b"yes"))
    return False
