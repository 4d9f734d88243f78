"""`--config FILE`: the options of `jigsaw run`, in TOML."""

import argparse
import difflib
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..model.files import read_limited
from ..sources.address import kind_of

MAX_SETTINGS_BYTES = 1 << 20


def read_settings(path: Path, options: Iterable[argparse.Action]) -> dict[str, Any]:
    """Each setting, checked and converted as its option would be. Paths start at the file."""
    data = read_limited(path, MAX_SETTINGS_BYTES)
    if len(data) > MAX_SETTINGS_BYTES:
        raise InputError(f"{path} is too large to be a settings file")
    try:
        written = tomllib.loads(data.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}") from error
    known = {option.dest: option for option in options}
    settings = {}
    for key, value in written.items():
        name = key.lower().replace("-", "_")
        if name not in known:
            raise InputError(f"{path}: unknown setting `{key}`; {_hint(name, value, known)}")
        if name in settings:
            raise InputError(f"{path}: `{name}` is set twice")
        try:
            settings[name] = _convert(known[name], value, path.parent)
        except argparse.ArgumentTypeError as error:
            raise InputError(f"{path}: `{key}`: {error}") from error
    return settings


def _hint(name: str, value: object, known: Iterable[str]) -> str:
    if isinstance(value, dict):
        return "settings stand at the top level, under no [section]"
    return f"did you mean `{difflib.get_close_matches(name, known, n=1, cutoff=0)[0]}`?"


def _convert(option: argparse.Action, value: object, folder: Path) -> Any:
    if option.nargs == 0:
        if not isinstance(value, bool):
            raise argparse.ArgumentTypeError("must be true or false, without quotes")
        return value
    if option.dest == "sources":
        texts = map(_text, value if isinstance(value, list) else [value])
        return [_source(text, folder) for text in texts]
    if isinstance(option, argparse._AppendAction):
        values = value if isinstance(value, list) else [value]
        return [_convert_one(option, each, folder) for each in values]
    return _convert_one(option, value, folder)


def _source(text: str, folder: Path) -> str:
    is_path = kind_of(text) == "recording"
    return str(folder.absolute() / Path(text).expanduser()) if is_path else text


def _convert_one(option: argparse.Action, value: object, folder: Path) -> Any:
    converted = option.type(_text(value)) if callable(option.type) else _text(value)
    if option.choices and converted not in option.choices:
        raise argparse.ArgumentTypeError(f"must be {' or '.join(option.choices)}")
    return folder / converted.expanduser() if isinstance(converted, Path) else converted


def _text(value: object) -> str:
    if type(value) not in (str, int, float) or value == "" or "\0" in str(value):
        raise argparse.ArgumentTypeError("must be a number, or text in quotes")
    return str(value)
