"""Find a Java that can run Kafka."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from stream_nb.errors import Refusal

OLDEST_VERSION = 17
ADVICE = (
    f"install Java {OLDEST_VERSION} or later (`apt install default-jre-headless`, `brew install --cask temurin`), "
    "or set JAVA_HOME to one"
)


def find_java() -> Path:
    """The `java` in JAVA_HOME if that is recent enough, else the one on PATH."""
    home = os.environ.get("JAVA_HOME")
    candidates = [home and shutil.which("java", path=Path(home, "bin")), shutil.which("java")]
    problem = "no Java was found"
    for java in (Path(candidate).absolute() for candidate in candidates if candidate):
        version = _major_version(java)
        if version and version >= OLDEST_VERSION:
            return java
        problem = f"{java} is Java {version}" if version else f"{java} does not run"
    raise Refusal(f"Kafka needs Java, but {problem}: {ADVICE}.")


def _major_version(java: Path) -> int | None:
    try:
        banner = subprocess.run([java, "-version"], capture_output=True, errors="replace", timeout=60).stderr
    except OSError, subprocess.TimeoutExpired:
        return None
    # Up to Java 8, versions read "1.8.0".
    found = re.search(r'version "(?:1\.)?(\d+)', banner)
    return int(found[1]) if found else None
