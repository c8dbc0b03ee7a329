"""Start a catalog from a template."""

import os
from importlib import resources
from pathlib import Path

from hmstore.arguments import public
from hmstore.errors import InputError
from hmstore.phrases import joined

TEMPLATES = ("couples", "infants", "conversations")


@public
def init(folder: str | os.PathLike[str], template: str = "couples") -> list[Path]:
    """Write a template's tables into a folder and return their paths. If any is there already, write none."""
    if template not in TEMPLATES:
        raise InputError(f'There is no template "{template}". Choose {joined(TEMPLATES, "or")}.')
    parts = resources.files("hmstore.catalogs").joinpath(f"templates/{template}").iterdir()
    files = {Path(folder, part.name): part for part in sorted(parts, key=lambda part: part.name)}
    if present := [path.name for path in files if path.exists()]:
        raise InputError(f"{folder} already has {', '.join(present)}. Choose another folder.")
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
        for path, part in files.items():
            with path.open("xb") as file:
                file.write(part.read_bytes())
    except OSError as error:
        raise InputError(f"The template cannot be written to {folder}: {error.strerror}.") from error
    return list(files)
