"""Write files so that a kill never leaves half of one, and they belong to whoever called sudo."""

import os
import time
from contextlib import suppress
from pathlib import Path

from testbed.errors import InputError


def fresh_folder(scenario: str) -> Path | None:
    """A name under results/ that no other run has. None if nothing can be written here."""
    if not os.access(".", os.W_OK):
        return None
    return Path("results", f"{Path(scenario).stem}-{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}")


def save(path: Path, content: str | bytes) -> None:
    draft = path.with_name(f".{path.name}.draft")
    try:
        make_folder(path.parent)
        draft.unlink(missing_ok=True)
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
        _give_to_user(draft)
        draft.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def make_folder(folder: Path) -> None:
    new = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    for path in new:
        _give_to_user(path)


def _give_to_user(path: Path) -> None:
    if "SUDO_UID" in os.environ:
        with suppress(PermissionError):  # shared folders of a VM have one fixed owner
            os.lchown(path, int(os.environ["SUDO_UID"]), int(os.environ.get("SUDO_GID", -1)))
