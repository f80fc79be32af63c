"""Downloading one file, with retries and a checksum."""

import time
from pathlib import Path

from fbgym.errors import DataNotFoundError

_PAUSES = (1, 2, 4, 8)  # seconds before each retry


def download(title: str, url: str, sha256: str, path: Path) -> None:
    """Fetch `url` into `path`, which appears only if the file is whole."""
    import pooch

    downloader = pooch.HTTPDownloader(progressbar=True, chunk_size=2**16)
    mismatches: list[str] = []
    for pause in (*_PAUSES, None):
        try:
            pooch.retrieve(url, sha256, path.name, path.parent, downloader=downloader)
            return
        except (OSError, ValueError) as error:
            # A wrong checksum may come from a cut. The same one twice means another file.
            replaced = str(error) in mismatches
            if not isinstance(error, OSError):
                mismatches.append(str(error))
            if pause is None or replaced or not _is_transient(error):
                stale = f"The {path} that is here has another checksum. " if path.exists() else ""
                raise DataNotFoundError(
                    f"Could not download {title} from {url}: {_cause(error)}\n{stale}"
                    f"Try again later, or get {path.name} yourself from a copy elsewhere and put "
                    f"it in {path.parent}, where it is used only if its sha256 is {sha256}. "
                    "A copy of your own can also be given as data_dir, or under $FBGYM_DATA."
                ) from error
            pooch.get_logger().warning("%s. Trying again in %d s.", error, pause)
            time.sleep(pause)


def _is_transient(error: Exception) -> bool:
    """Whether another try may succeed, as after a cut connection or from a busy server."""
    import requests

    if isinstance(error, requests.HTTPError) and error.response is not None:
        return error.response.status_code in (408, 429) or error.response.status_code >= 500
    if isinstance(error, requests.RequestException):
        return "CERTIFICATE_VERIFY_FAILED" not in str(error)
    return not isinstance(error, OSError)  # a full disk stays full


def _cause(error: Exception) -> str:
    if "certificate has expired" in str(error):
        return "the host's security certificate has expired, and only its owners can renew it."
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return f"the host's security certificate cannot be verified: {error}"
    return str(error)
