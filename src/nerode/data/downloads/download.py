"""Fetching a public corpus into the cache, whole or not at all."""

import gzip
import os
import tarfile
import tempfile
import zipfile
import zlib
from pathlib import Path
from urllib.parse import quote

from platformdirs import user_cache_path

from nerode.base import (
    VERSION,
    Context,
    InputError,
    damaged,
    did_you_mean,
    in_one_line,
    write_atomically,
)
from nerode.data.downloads.catalog import CATALOG, Download

CACHE_VARIABLE = "NERODE_DATA"
MIRROR_VARIABLE = "NERODE_MIRROR"
MAX_DOWNLOAD_BYTES = 2**28
TIMEOUT_SECONDS = 30

_DAMAGE = (
    tarfile.TarError,
    zipfile.BadZipFile,
    gzip.BadGzipFile,
    zlib.error,
    EOFError,
    UnicodeError,
    RuntimeError,
)


def cache_folder() -> Path:
    """Where corpora are kept, one folder each."""
    chosen = os.environ.get(CACHE_VARIABLE)
    return Path(chosen).expanduser() if chosen else user_cache_path("nerode") / "data"


def is_cached(name: str) -> bool:
    """Whether a corpus is in the cache."""
    folder = cache_folder() / name
    return folder.is_dir() and any(folder.iterdir())


def get_corpus(name: str, *, mirror: str | None = None, context: Context | None = None) -> Path:
    """Returns the folder of a public corpus, having downloaded it if it was not in the cache.

    Args:
        name: A name in `CATALOG`.
        mirror: An address that serves `<name>/<file>`, to use in place of the official ones.
            By default, the value of `NERODE_MIRROR`.
        context: Its `progress` is told of each step as it starts.

    Raises:
        InputError: If a file cannot be fetched or is damaged. It says where to put a good copy.
    """
    if name not in CATALOG:
        raise InputError(f"There is no public corpus {name!r}. {did_you_mean(name, CATALOG)}")
    mirror = mirror or os.environ.get(MIRROR_VARIABLE)
    if mirror and not mirror.startswith(("http://", "https://")):
        raise InputError(f"The mirror {mirror!r} is not a web address. Start it with https://.")
    folder = cache_folder() / name
    try:
        if not is_cached(name):
            _install(name, folder, mirror, context or Context())
    except OSError as error:
        raise InputError(
            f"{folder}: cannot be written ({error.strerror}). "
            f"Set {CACHE_VARIABLE} to another folder."
        ) from None
    return folder


def _install(name: str, folder: Path, mirror: str | None, context: Context) -> None:
    downloads = folder.parent / "downloads" / name
    downloads.mkdir(parents=True, exist_ok=True)
    wanted = CATALOG[name].downloads
    for download in wanted:
        url = f"{mirror.rstrip('/')}/{name}/{quote(download.name)}" if mirror else download.url
        path = downloads / download.name
        if not path.is_file():
            context.progress(f"Downloading {url}")
        try:
            _fetch(url, path, download.sha256)
        except (OSError, ValueError) as error:
            cause = in_one_line(error, 1000)
            if path.is_file():
                cause = f"the SHA-256 of {path} is not {download.sha256}; {cause}"
            missing = [it for it in wanted if it is download or not (downloads / it.name).is_file()]
            places = (f"\n  {it.url}\n    as {downloads / it.name}" for it in missing)
            raise InputError(
                f"{url}: cannot be downloaded ({cause}). Fetch these by other means, save them as "
                f"shown, and run the command again:{''.join(places)}"
            ) from None

    context.progress(f"Unpacking into {folder}")
    with tempfile.TemporaryDirectory(prefix=f".{name}.", dir=folder.parent) as scratch:
        draft = Path(scratch) / name
        for download in wanted:
            _unpack(download, downloads / download.name, draft)
        try:
            draft.replace(folder)
        except OSError:
            if not is_cached(name):  # Otherwise another process has just done the same work.
                raise


def _fetch(url: str, path: Path, sha256: str | None) -> None:
    """Downloads a file, unless it is there with the right hash."""
    import pooch  # Slow to import, and only downloads need it.

    pooch.get_logger().setLevel("WARNING")
    downloader = pooch.HTTPDownloader(
        progressbar=_SizeLimit(),
        chunk_size=2**16,
        timeout=TIMEOUT_SECONDS,
        headers={"User-Agent": f"nerode/{VERSION}"},
    )
    pooch.retrieve(url, sha256, path.name, path.parent, downloader=downloader)


class _SizeLimit:
    """Stops a download that is too large. Pooch has no limit, but reports to a progress bar."""

    total = 0
    _received = 0

    def update(self, size: int) -> None:
        self._received += size
        if max(self.total, self._received) > MAX_DOWNLOAD_BYTES:
            raise ValueError(f"it is larger than the limit of {MAX_DOWNLOAD_BYTES:,} bytes")

    def reset(self) -> None:
        self._received = 0

    close = reset


def _unpack(download: Download, path: Path, draft: Path) -> None:
    remedy = f"Delete it and run the command again, or replace it with {download.url}"
    try:
        files = list(download.convert(path))
    except InputError as error:
        raise InputError(f"{error} {remedy}") from None
    except _DAMAGE as error:
        raise InputError(f"{path}: {damaged(error, remedy)}") from None
    for name, content in files:
        if not content.strip():
            raise InputError(f"{path}: it holds nothing for {name}. {remedy}")
        packed = gzip.compress(content, 6, mtime=0) if name.endswith(".gz") else content
        write_atomically(draft / name, packed)
