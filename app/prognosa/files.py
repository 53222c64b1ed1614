"""Reading settings files, and writing any file whole or not at all."""

import secrets
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from prognosa.errors import DataError


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise DataError(f"{path} is not UTF-8 text. Save it with the encoding UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise DataError(
            f"{path} is not valid TOML: {error}. Text needs straight quotes, "
            "and a path needs / in place of \\."
        ) from None


def check_output(path: Path, *inputs: Path | None) -> None:
    """Refuse, before any work is done, an output that has no folder or would replace an input."""
    if path.is_dir():
        raise DataError(f"Cannot write {path}: it is a folder. Give a file name.")
    if not path.parent.is_dir():
        raise DataError(f"Cannot write {path}: the folder {path.parent} does not exist.")
    if path.exists() and any(other and other.exists() and other.samefile(path) for other in inputs):
        raise DataError(f"Writing {path} would replace an input. Choose another name.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch file that takes the place of `path` only if the block ends well."""
    check_output(path)
    scratch = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    try:
        # A file that was private stays private when it is replaced.
        scratch.touch(mode=path.stat().st_mode & 0o777 | 0o200 if path.exists() else 0o666)
        yield scratch
        scratch.replace(path)
    except OSError as error:
        raise DataError(f"Cannot write {path}: {error.strerror or error}.") from None
    finally:
        scratch.unlink(missing_ok=True)
