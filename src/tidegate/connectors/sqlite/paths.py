"""The file that a URL names."""

from pathlib import Path, PurePosixPath


def database_path(url: str, base: Path) -> Path:
    """Three slashes start a relative path for some tools, and an absolute one for others."""
    written = url.partition("://")[2]
    parts = PurePosixPath(written).parts
    is_absolute = written.startswith("//") or (len(parts) > 2 and Path(*parts[:2]).is_dir())
    return (
        Path("/", written.lstrip("/"))
        if is_absolute and parts[0][0] == "/"
        else base / written.lstrip("/")
    )
