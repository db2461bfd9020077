"""Opening users' files, packed or not, and writing files without ever leaving half of one."""

import gzip
import os
import re
import secrets
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from fabdispatch._util.file_kinds import MODEL, FileKind
from fabdispatch.errors import InputError

PathLike = str | Path
File = Path | zipfile.Path  # A file or folder, on disk or in a zipped folder.

# Tables shrink 3 to 30 times. Only small ones, of mostly empty rows, shrink much more.
MAX_PACKING_RATIO = 200
ANY_RATIO_MEGABYTES = 100
ZIP_START, GZIP_START = b"PK\x03\x04", b"\x1f\x8b"
WORKBOOK_STARTS = ZIP_START, b"\xd0\xcf\x11\xe0"  # Once unpacked, only a workbook is a zip.
ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1250", "cp1251", "cp1252", "cp1254", "cp932", "cp949", "gb18030", "big5hkscs"),
)

_BLOCK_BYTES = 2**20
_WORKBOOK_PARTS = {"[Content_Types].xml", "META-INF/manifest.xml"}
_CLUTTER = re.compile(r"(.*/)?(__MACOSX/.*|\.[^/]*|read_?me[^/]*|)", re.IGNORECASE)
_DAMAGE = zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, RuntimeError, UnicodeError
_FORMULA = re.compile(r"(?![+-][0-9]+(\.[0-9]+)?\Z)[=+\-@\t\r]")  # A signed number is harmless.


def encoding_of(path: Path) -> str:
    """A text file's encoding, judged from the first block that is more than plain ASCII."""
    import chardet  # Slow to import, and most commands read no text.

    with path.open("rb") as file:
        blocks = iter(lambda: file.read(_BLOCK_BYTES) + file.readline(_BLOCK_BYTES), b"")
        data = next((block for block in blocks if not block.isascii() or b"\0" in block), b"")
    found = chardet.detect(data, max_bytes=2 * _BLOCK_BYTES, include_encodings=ENCODINGS)
    return (found["encoding"] or "utf-8").lower()


def not_text(file: File) -> InputError:
    """The error for bytes that no one encoding turns into text."""
    return InputError(f"{file}: not a text file, or not all in one encoding; save it as UTF-8")


def read_text(file: File, max_megabytes: int) -> str:
    """The text of a file, which may be packed, with "\\n" line ends."""
    with unpacked(file, max_megabytes) as path:
        try:
            text = path.read_text(encoding_of(path))
        except UnicodeError:
            raise not_text(file) from None
    if "\0" in text:
        raise not_text(file)
    return text


def starts_with(path: Path, *starts: bytes) -> bool:
    """Whether the file's first bytes are one of these, which tells its kind whatever its name."""
    with path.open("rb") as file:
        return file.read(16).startswith(starts)


def open_folder(path: Path, max_megabytes: int = 1_000) -> File:
    """A folder as it is, or a zipped one as an object with the same methods for reading."""
    if not (path.is_file() and starts_with(path, ZIP_START)):
        return path
    with _explained(path):
        return zipfile.Path(_checked_zip(path, path, max_megabytes))


@contextmanager
def unpacked(file: File, max_megabytes: int) -> Iterator[Path]:
    """Yield a plain file on disk: `file` itself, or what it holds if it is a .gz or .zip.

    A workbook is a zip too. It is checked against the limits, and stays as it is.
    """
    if not file.is_file():
        raise InputError(f"{file}: no such file")
    with ExitStack() as stack:

        def copy(
            packed: IO[bytes] | gzip.GzipFile, used: Callable[[], float] = lambda: inf
        ) -> Path:
            target = Path(stack.enter_context(TemporaryDirectory())) / "unpacked"
            with packed, target.open("wb") as plain:
                while block := packed.read(_BLOCK_BYTES):
                    plain.write(block)
                    _check_unpacked(file, plain.tell(), used(), max_megabytes)
            return target

        with _explained(file):
            path = file if isinstance(file, Path) else copy(file.open("rb"))
            if path.stat().st_size > max_megabytes * 1e6:
                raise InputError(f"{file}: larger than the limit of {_spelled(max_megabytes)}")
            for _ in range(3):  # As deep as a zipped workbook that was then gzipped.
                if starts_with(path, GZIP_START):
                    # It states no size, so what comes out is held against what has gone in.
                    raw = stack.enter_context(path.open("rb"))
                    path = copy(gzip.GzipFile(fileobj=raw), raw.tell)
                elif starts_with(path, ZIP_START):
                    archive = stack.enter_context(_checked_zip(path, file, max_megabytes))
                    if _WORKBOOK_PARTS.intersection(archive.namelist()):
                        if damaged := archive.testzip():  # This also holds it to its stated size.
                            raise zipfile.BadZipFile(damaged)
                        break
                    path = copy(archive.open(_only_member(archive, file)))
        yield path


@contextmanager
def _explained(file: File) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as fault:
        cause = "it is cut off, damaged or locked with a password"
        raise InputError(f"{file}: cannot be unpacked: {cause} ({fault!s:.80})") from None
    except OSError as fault:
        raise InputError(f"{file}: cannot be read ({fault.strerror or fault})") from None


def _spelled(megabytes: int) -> str:
    return f"{megabytes / 1000:g} GB" if megabytes >= 1000 else f"{megabytes} MB"


def _check_unpacked(file: File, size: int, packed_size: float, max_megabytes: int) -> None:
    if size > max_megabytes * 1e6:
        raise InputError(f"{file}: unpacks to more than its limit of {_spelled(max_megabytes)}")
    if size > max(ANY_RATIO_MEGABYTES * 1e6, MAX_PACKING_RATIO * packed_size):
        fault = f"unpacks to more than the limit of {MAX_PACKING_RATIO} times its size"
        raise InputError(f"{file}: {fault}; if it is sound, unpack it first")


def _checked_zip(path: Path, file: File, max_megabytes: int) -> zipfile.ZipFile:
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
    _check_unpacked(file, size, path.stat().st_size, max_megabytes)
    return zipfile.ZipFile(path)


def _only_member(archive: zipfile.ZipFile, file: File) -> str:
    names = [name for name in archive.namelist() if not _CLUTTER.fullmatch(name)]
    if len(names) != 1:
        listed = ", ".join(names[:10]) or "nothing"
        raise InputError(f"{file}: expected one file, but it holds {listed}; unpack the one meant")
    return names[0]


def inert(text: str) -> str:
    """Text that a spreadsheet would run as a formula, behind the apostrophe that prevents it."""
    return f"'{text}" if _FORMULA.match(text) else text


def prepare_output(path: PathLike, *inputs: object, kind: FileKind | None = None) -> Path:
    """Check an output's name and make its folder, so that a bad one fails before the work.

    Args:
        path: The file to write.
        inputs: What the job reads, and its other outputs. Those that name a file must not name
            this one.
        kind: What will be written. An existing file of any other kind is refused.
    """
    path = Path(path)
    if path.exists() and not path.is_file():
        what = "a folder" if path.is_dir() else "a device or a pipe"
        raise InputError(f"{path} is {what}; give the name of a file to write")
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise InputError(f"{path}: workbooks are not written; a table is *.csv, which they open")
    if any(_names_file(str(x), path) for x in inputs if isinstance(x, str | Path)):
        raise InputError(f"{path} is also an input, and would be lost; choose another name")
    if kind is not None and path.exists() and not kind.may_replace(path):
        raise InputError(
            f"{path} is not {kind.name} from an earlier run, and would be lost; "
            "choose another name, or delete it"
        )
    folder = path.resolve().parent
    folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        raise InputError(f"{path}: its folder cannot be written to")
    return path


def _names_file(source: str, path: Path) -> bool:
    """Whether `source`, with or without a selector as in "file:name", leads to `path`."""
    names = map(os.path.expanduser, (source, source.rpartition(":")[0]))
    return any(os.path.realpath(name) == os.path.realpath(path) for name in names)


def prepare_model_output(path: PathLike, *inputs: object, kind: FileKind = MODEL) -> Path:
    """As `prepare_output`. A table's name is a slip, even where no such file exists yet."""
    path = prepare_output(path, *inputs, kind=kind)
    if path.suffix.lower() in (".csv", ".tsv", ".parquet"):
        raise InputError(f"{path} is a table's name; name the model *.safetensors")
    return path


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a temporary name that becomes `path` only if the block finishes."""
    target = prepare_output(path).resolve()  # A link stays, and leads to the new file.
    temporary = target.with_name(f".{target.name}.{secrets.token_hex(4)}.tmp")
    try:
        yield temporary
        temporary.replace(target)
    except OSError as error:
        if error.errno and error.filename in (None, str(temporary)):  # A full disk names no file.
            raise OSError(error.errno, os.strerror(error.errno), str(path)) from None
        raise
    finally:
        temporary.unlink(missing_ok=True)
