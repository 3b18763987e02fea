"""Variants: a folder with a manifest, and a source file for each backend that it runs on."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import dataclass, replace
from functools import cache, cached_property
from glob import glob
from pathlib import Path
from typing import Any

from reducelab.catalogue.flags import parse_flags
from reducelab.catalogue.headers import headers_digest
from reducelab.catalogue.languages import LANGUAGES
from reducelab.catalogue.script_files import script_files
from reducelab.catalogue.sources import Source, bare_names, read_source
from reducelab.catalogue.validation import read_yaml, regular, validate
from reducelab.errors import UserError
from reducelab.hashing import digest
from reducelab.layout import KERNELS
from reducelab.numerics.dtypes import DTYPES
from reducelab.ops import OPS

Setting = Mapping[str, bool | int | float | str]

DEFAULTS: dict[str, Any] = {
    "about": "",
    "role": "kernel",
    "family": "yours",
    "repeats": "never",
    "exact": False,
    "dtypes": list(DTYPES),
    "accumulator": "input",
    "result": "accumulator",
    "fma": True,
}
# The backends that each library's arrays can be on.
ARRAYS = {"numpy": ["host"], "cupy": ["cuda"], "torch": ["cuda", "host"], "jax": ["cuda", "host"]}
# These say something about a variant, and change nothing that runs.
PROSE = ("about", "family", "cure")
DIRECTIVE = re.compile(r"#[ \t]*(?:include|define)\b.*")


@dataclass(frozen=True, eq=False)
class Variant:
    """One variant on one backend. `manifest` has its defaults and that backend's section."""

    op: str
    name: str
    backend: str
    manifest: Mapping[str, Any]
    file: Path | None  # None for a library
    launch_script: Path | None = None  # plans the launches, where the manifest has no `stages`
    script: Path | None = None  # its kernel.py, which makes the whole operation
    setting: Setting | None = None  # chosen from its `parameters`; None for the default one

    @property
    def values(self) -> Setting:
        """Each parameter's value. The default is the first of its list."""
        lists = self.manifest.get("parameters", {})
        return {name: values[0] for name, values in lists.items()} | dict(self.setting or {})

    @property
    def parameters(self) -> str | None:
        """The setting as the tables hold it."""
        return None if self.setting is None else json.dumps(self.values, sort_keys=True)

    @property
    def label(self) -> str:
        """Tells it from other settings of the same variant."""
        return self.name if self.setting is None else f"{self.name} {self.parameters}"

    def with_setting(self, setting: Setting) -> "Variant":
        other = copy(self)  # with what has been read and hashed
        object.__setattr__(other, "setting", dict(setting))
        return other

    @cached_property
    def source(self) -> Source:
        """Its text changes with any header, since caches, the drivers' too, go by the text."""
        note = f'#define RL_HEADERS "{self._headers}"\n' if self._headers else ""
        return replace(self._pasted, text=self._pasted.text + note)

    @cached_property
    def _pasted(self) -> Source:
        assert self.file is not None
        return read_source(self.file)

    @cached_property
    def _headers(self) -> str | None:
        named = (os.environ.get(name, "") for name in LANGUAGES[self.backend].header_variables)
        folders = [f"-I{folder}" for each in named for folder in each.split(os.pathsep) if folder]
        flags = parse_flags([*self.manifest.get("flags", []), *folders])
        return headers_digest(self._pasted, flags) if self.file else None

    @cached_property
    def files(self) -> dict[str, str]:
        """All the code that is particular to this variant, by file name, with no local folder."""
        files = {}
        for k, (name, text) in enumerate(self._pasted.files if self.file else ()):
            shown = DIRECTIVE.sub(lambda line: bare_names(line[0]), text)
            files[f"({k}) {name}" if name in files else name] = shown
        for script in filter(None, [self.launch_script, self.script]):
            files |= script_files(script)
        return files

    @cached_property
    def source_hash(self) -> str:
        running = {key: value for key, value in self.manifest.items() if key not in PROSE}
        return digest(running, self.files, *filter(None, [self._headers]))

    @property
    def compiled(self) -> bool:
        """Whether it launches kernels of its own, as a library does not."""
        return "stages" in self.manifest or self.launch_script is not None

    @property
    def arrays(self) -> str | None:
        """The library whose arrays its `reduce` takes, if it has one."""
        return self.manifest.get("arrays")

    @property
    def role(self) -> str:
        return str(self.manifest["role"])

    @property
    def finished_on_host(self) -> bool:
        return "partials" in self.manifest.get("out", {})


def load_folder(folder: Path) -> dict[str, Variant]:
    """The variant in `folder`, for each backend that it runs on."""
    folder = folder.resolve()
    manifest, folders = _read_manifest(folder, ())
    op = manifest.get("op", folder.parent.name)
    if op not in OPS:
        raise UserError(f"{folder / 'kernel.yaml'} needs `op:`, one of {', '.join(OPS)}.")
    if library := manifest.get("arrays"):
        if not _nearest(folders, "kernel.py"):
            raise UserError(f"{folder} needs a kernel.py, since its kernel.yaml has `arrays:`.")
        if set(manifest.setdefault("backends", ARRAYS[library])) - set(ARRAYS[library]):
            raise UserError(
                f"In {folder / 'kernel.yaml'}, at backends: {library} arrays can only be on "
                f"{' or '.join(ARRAYS[library])}."
            )
    shared = {key: value for key, value in manifest.items() if key not in LANGUAGES}
    variants = {}
    for backend, language in LANGUAGES.items():
        source = f"kernel{language.suffix}"
        file = _nearest(folders, source)
        if backend not in manifest.get("backends", [backend] if file else []):
            continue
        own = DEFAULTS | shared | manifest.get(backend, {})
        launch_script = None if "stages" in own else _nearest(folders, "launch.py")
        script = _nearest(folders, "kernel.py")
        if "adapter" in own:
            script = _library_script(folder, op, own["adapter"])
            file = file or _nearest([script.parent], source)
        if not script and not (file and (launch_script or "stages" in own)):
            raise UserError(f"{folder} needs {source}, and `stages:` in kernel.yaml.")
        variants[backend] = Variant(op, folder.name, backend, own, file, launch_script, script)
    if not variants:
        sources = ", ".join(f"kernel{language.suffix}" for language in LANGUAGES.values())
        raise UserError(
            f"{folder} has no {sources}, nor a kernel.py with `arrays:` ({', '.join(ARRAYS)}) "
            "or `backends:` in kernel.yaml."
        )
    return variants


def _nearest(folders: Iterable[Path], name: str) -> Path | None:
    return next((file for folder in folders if (file := folder / name).is_file()), None)


def _library_script(folder: Path, op: str, library: str) -> Path:
    """`adapter: NAME` stands for the kernel.py of that library's own variant."""
    names = [library, "cublas"] if library == "cupy" else [library]
    if script := _nearest((KERNELS / op / name for name in names), "kernel.py"):
        return script
    raise UserError(f"In {folder / 'kernel.yaml'}, at adapter: {library} has no {op} variant.")


def _read_manifest(folder: Path, heirs: tuple[Path, ...]) -> tuple[dict[str, Any], list[Path]]:
    """A manifest laid over the one that it is `like`, and the folders that may hold its source."""
    path = folder / "kernel.yaml"
    if folder in heirs:
        raise UserError(f"{path} is `like` itself.")
    manifest = regular(read_yaml(path), "kernel")
    validate(manifest, "kernel", str(path))
    if "like" not in manifest:
        return manifest, [folder]
    model, folders = _read_manifest((folder / manifest.pop("like")).resolve(), (*heirs, folder))
    return model | manifest, [folder, *folders]


@cache
def builtin(op: str, name: str) -> dict[str, Variant]:
    return load_folder(KERNELS / op / name)


def _variant_folders(entry: str) -> list[Path]:
    """What an entry of `kernels` names: a variant's folder, a folder of them, or a glob."""
    path = Path(entry).expanduser()
    matches = [path] if path.exists() else sorted(map(Path, glob(str(path), recursive=True)))  # noqa: PTH207
    folders = [each if each.is_dir() else each.parent for each in matches]
    found = [
        manifest.parent.resolve()
        for folder in folders
        for manifest in list(folder.glob("kernel.yaml"))
        or sorted([*folder.glob("*/kernel.yaml"), *folder.glob("*/*/kernel.yaml")])
    ]
    if not found:
        raise UserError(f"In the config, at kernels: there is no kernel.yaml in or under {entry}.")
    return found


class Catalogue:
    """The variants that ship with reducelab, and the user's own folders."""

    def __init__(self, folders: Iterable[str] = ()) -> None:
        self._own: dict[tuple[str, str], dict[str, Variant]] = {}
        for folder in dict.fromkeys(each for entry in folders for each in _variant_folders(entry)):
            variants = load_folder(folder)
            first = next(iter(variants.values()))
            if first.name in self.names(first.op):
                raise UserError(f"{folder}: there is already a {first.op} variant of that name.")
            self._own[first.op, first.name] = variants

    def own_names(self, op: str) -> list[str]:
        return [name for own_op, name in self._own if own_op == op]

    def names(self, op: str) -> list[str]:
        shipped = sorted(path.parent.name for path in (KERNELS / op).glob("*/kernel.yaml"))
        return shipped + self.own_names(op)

    def get(self, op: str, name: str) -> dict[str, Variant]:
        return self._own.get((op, name)) or builtin(op, name)
