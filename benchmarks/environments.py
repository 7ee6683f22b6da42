"""Each peer's own environment, made on first use."""

import subprocess
import sys
from pathlib import Path

from benchmarks.workspace import WORKSPACE

REQUIREMENTS = {
    "flink": "apache-flink==2.3.0",
    "spark": "pyspark==4.3.0",
    "bytewax": "bytewax==0.21.1 orjson==3.* confluent-kafka==2.*",
    "quix": "quixstreams==3.28.1",
}
NODE_RED = "node-red@4.1"


def peer_python(peer: str) -> Path:
    folder = WORKSPACE / "peers" / peer
    python, installed = folder / "bin" / "python", folder / "installed.txt"
    requirements = REQUIREMENTS[peer]
    if not installed.exists() or installed.read_text() != requirements:
        print(f"installing {requirements}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *requirements.split()], check=True)
        installed.write_text(requirements)
    return python


def node_red() -> Path:
    folder = WORKSPACE / "peers" / "node-red"
    script = folder / "node_modules" / "node-red" / "red.js"
    if not script.exists():
        print(f"installing {NODE_RED}", file=sys.stderr)
        subprocess.run(["npm", "install", "--silent", "--prefix", folder, NODE_RED], check=True)
    return script
