"""A model bundle: ONNX files and a manifest, in a folder or a zip file. It holds data only."""

import hashlib
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from zonecast.bins import Floats
from zonecast.errors import InputError

FORMAT = 1
MANIFEST = "manifest.json"
MAX_BYTES = 32 * 2**20
BASE_BUNDLE = Path(__file__).parent / "base"

# A tensor that is stored outside its graph names the file, which onnxruntime would then read,
# under this key. Looking for the bytes spares the gateway an ONNX parser.
_EXTERNAL_DATA_KEY = b"location"

_DAMAGED_ZIP = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)
_UNREADABLE = (OSError, ValueError, msgspec.MsgspecError, *_DAMAGED_ZIP)

Task = Literal["occupancy", "setpoints"]
TASKS: tuple[Task, ...] = ("occupancy", "setpoints")
FileName = Annotated[str, msgspec.Meta(pattern=r"\A[a-z0-9][a-z0-9_-]{0,63}\.onnx\Z")]


class ModelEntry(msgspec.Struct):
    """What the manifest says of one task's model."""

    method: str
    features: list[str]
    files: dict[FileName, str]
    """SHA-256 by file name."""
    training_data: list[str]
    scores: dict[str, float]


class Manifest(msgspec.Struct):
    """A bundle's `manifest.json`: its format, its version and its models."""

    format: int
    version: str
    models: dict[Task, ModelEntry]


@dataclass(slots=True)
class Model:
    """One task's ONNX graphs, with what they take and where they came from."""

    method: str
    features: tuple[str, ...]
    graphs: Mapping[str, bytes]
    """Serialised ONNX by file name. Each takes one float32 input and its first output counts."""
    training_data: tuple[str, ...] = ()
    scores: Mapping[str, float] = field(default_factory=dict)
    _sessions: dict[str, tuple[Any, str]] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    def run(self, graph: str, inputs: Floats) -> Floats:
        session, input_name = self._sessions.get(graph) or self._open(graph)
        return np.asarray(session.run(None, {input_name: inputs})[0], np.float32)

    def _open(self, graph: str) -> tuple[Any, str]:
        import onnxruntime  # 17 MiB, which a command that runs no model is spared

        options = onnxruntime.SessionOptions()
        # One thread: results repeat exactly, and no pool spins on a small gateway.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        options.enable_cpu_mem_arena = False  # it would keep the largest batch's memory
        options.add_session_config_entry("session.load_model_format", "ONNX")
        session = onnxruntime.InferenceSession(
            self.graphs[graph], options, providers=["CPUExecutionProvider"]
        )
        self._sessions[graph] = session, session.get_inputs()[0].name
        return self._sessions[graph]


@dataclass(frozen=True, slots=True)
class Bundle:
    """The occupancy model and the setpoint model that a site runs together."""

    occupancy: Model
    setpoints: Model

    @property
    def models(self) -> dict[Task, Model]:
        return {"occupancy": self.occupancy, "setpoints": self.setpoints}

    @property
    def version(self) -> str:
        """Names the bundle by its contents."""
        digest = hashlib.sha256()
        for model in self.models.values():
            digest.update(model.method.encode())
            for name in sorted(model.graphs):
                digest.update(model.graphs[name])
        return "m" + digest.hexdigest()[:10]


def save_bundle(bundle: Bundle, path: Path) -> None:
    """Write a zip file if the name ends in `.zip`, and otherwise a folder."""
    entries = {
        task: ModelEntry(
            model.method,
            list(model.features),
            {name: hashlib.sha256(graph).hexdigest() for name, graph in model.graphs.items()},
            list(model.training_data),
            dict(model.scores),
        )
        for task, model in bundle.models.items()
    }
    manifest = msgspec.json.format(msgspec.json.encode(Manifest(FORMAT, bundle.version, entries)))
    files = {**bundle.occupancy.graphs, **bundle.setpoints.graphs, MANIFEST: manifest + b"\n"}
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            for name, content in files.items():
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
        return
    replaced = check_folder(path)
    path.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (path / name).write_bytes(content)
    for name in replaced - files.keys():
        (path / name).unlink(missing_ok=True)


def check_folder(path: Path) -> set[str]:
    """Refuse a place where a bundle would overwrite other work. Name the graphs now there."""
    try:
        manifest = msgspec.json.decode((path / MANIFEST).read_bytes(), type=Manifest)
    except FileNotFoundError:
        return set()
    except (NotADirectoryError, msgspec.MsgspecError):
        raise InputError(f"{path}: holds something other than a bundle; choose another") from None
    return {name for entry in manifest.models.values() for name in entry.files}


def load_bundle(path: Path = BASE_BUNDLE) -> Bundle:
    """Read a bundle and check it against its manifest."""
    import_module("onnxruntime")  # a broken install must show now, and not as a bundle's fault
    try:
        if path.is_dir():
            return _read(path)
        with zipfile.ZipFile(path) as archive:
            # zipfile unpacks the other methods with no bound on memory.
            if any(entry.compress_type > zipfile.ZIP_DEFLATED for entry in archive.infolist()):
                raise ValueError("it is not packed with deflate, the usual method")
            return _read(zipfile.Path(archive))
    except _UNREADABLE as error:
        raise InputError(f"{path}: not a usable model bundle: {error}") from None


def _read(folder: Path | zipfile.Path) -> Bundle:
    bytes_left = MAX_BYTES

    def read(name: str) -> bytes:
        nonlocal bytes_left
        if _links_outside(folder, name):
            raise ValueError(f"{name} is a link to a file outside its folder")
        with (folder / name).open("rb") as file:
            content: bytes = file.read(bytes_left + 1)
        bytes_left -= len(content)
        if bytes_left < 0:
            raise ValueError(f"it is larger than {MAX_BYTES // 2**20} MiB")
        return content

    manifest = msgspec.json.decode(read(MANIFEST), type=Manifest)
    if manifest.format != FORMAT:
        raise ValueError(f"it has format {manifest.format}, and this zonecast reads {FORMAT}")
    models = []
    for task in TASKS:
        if (entry := manifest.models.get(task)) is None:
            raise ValueError(f"its manifest has no {task} model")
        graphs = {name: read(name) for name in entry.files}
        for name, graph in graphs.items():
            if hashlib.sha256(graph).hexdigest() != entry.files[name]:
                raise ValueError(f"{name} does not match the checksum in its manifest")
            if _EXTERNAL_DATA_KEY in graph:
                raise ValueError(f"{name} refers to data in another file")
        data = tuple(entry.training_data)
        models.append(Model(entry.method, tuple(entry.features), graphs, data, entry.scores))
    return Bundle(*models)


def _links_outside(folder: Path | zipfile.Path, name: str) -> bool:
    # Some installers link a package's own files into their cache.
    if not isinstance(folder, Path) or folder == BASE_BUNDLE:
        return False
    return (folder / name).resolve().parent != folder.resolve()
