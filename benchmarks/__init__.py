"""The asv suite. Its subfolders have no `__init__.py`, so that asv does not import them."""

import os
from pathlib import Path

# numba's cache outlives a reinstall and misses edits to other files, so each commit gets its own.
if commit := os.environ.get("ASV_COMMIT"):
    os.environ["NUMBA_CACHE_DIR"] = str(Path(os.environ["ASV_ENV_DIR"], "numba", commit))
