"""YAML and OpenCV's files as plain mappings, and YAML with comments."""

import re
from collections.abc import Iterable
from typing import Any

import cv2
import yaml

from ..errors import InputError


class _Loader(yaml.SafeLoader):
    """Also reads the matrices of OpenCV 5, whose YAML is standard but for their tag."""


yaml.add_constructor("tag:yaml.org,2002:opencv-matrix", _Loader.construct_mapping, _Loader)


def parse(text: str) -> Any:
    """The first document of YAML, XML or JSON. OpenCV's own dialect of YAML is left to OpenCV."""
    body = re.sub(r"\A(?:\s|#.*\n)*", "", text)  # OpenCV wants its header on the first line.
    if body.startswith(("%YAML:", "<", "{")):
        flags = cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY
        storage = cv2.FileStorage()
        try:
            storage.open(body + "\n", flags)
            return _plain(storage.root())
        except cv2.error as error:
            line = re.search(r"\((\d+)\): ([^\n']*)", str(error))
            skipped = text.count("\n") - body.count("\n")
            where = f": line {int(line[1]) + skipped}: {line[2]}" if line else ""
            raise InputError(f"OpenCV cannot read it{where}") from None
    try:
        return next(yaml.load_all(text, _Loader), None)
    except yaml.MarkedYAMLError as error:
        where = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise InputError(f"it is not sound YAML: {where}{error.problem}") from None
    except (yaml.YAMLError, RecursionError, ValueError):
        raise InputError("it is not sound YAML") from None


def _plain(node: Any) -> Any:
    if node.isMap():
        return {key: _plain(node.getNode(key)) for key in node.keys()}  # noqa: SIM118
    if node.isSeq():
        return [_plain(node.at(index)) for index in range(node.size())]
    return node.real() if node.isInt() or node.isReal() else node.string()


def comments(notes: Iterable[str]) -> str:
    return "".join(f"# {note}\n" for note in notes)


def to_yaml(notes: Iterable[str], fields: dict[str, Any]) -> bytes:
    body = yaml.safe_dump(fields, sort_keys=False, default_flow_style=None, width=1000)
    return (comments(notes) + body).encode()
