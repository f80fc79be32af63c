"""Copies the report of a whole `fbgym reproduce` into docs/reproduction.md, with small figures.

Run as `python -m benchmarks.studies.reproduction DIR`, where DIR was given to `--out`.
"""

import re
import sys
from pathlib import Path

from PIL import Image

from fbgym.report.text import write_text
from fbgym.reproduction.report import REPORT, WHOLE

PAGE = Path(__file__).parents[2] / "docs" / "reproduction.md"
START, END = "<!-- The report starts here. It is generated. -->", "<!-- The report ends here. -->"
_FIGURES = Path("figures", "reproduction")  # beside the page
_FILE_LINKS = re.compile(r"^\[.*\]\(\S+\.csv\)\n", re.MULTILINE)


def update_page(folder: Path, page: Path = PAGE) -> None:
    first_line, _, report = (folder / REPORT).read_text(encoding="utf-8").partition("\n")
    if first_line != WHOLE:
        sys.exit(
            f"{folder / REPORT} is quick, untuned, partial or has added agents. "
            f"Run `fbgym reproduce --out {folder}` with Last.fm at hand."
        )
    before, _, after = re.split(f"{START}(.*){END}", page.read_text("utf-8"), flags=re.DOTALL)
    (page.parent / _FIGURES).mkdir(parents=True, exist_ok=True)
    for name in re.findall(r"\]\((figure-\w+\.png)\)", report):
        with Image.open(folder / name) as image:
            small = image.convert("RGB").quantize(256, Image.Quantize.MEDIANCUT)  # keeps pale bands
            small.save(page.parent / _FIGURES / name, optimize=True)
        report = report.replace(f"]({name})", f"]({(_FIGURES / name).as_posix()})")
    body = _FILE_LINKS.sub("", report).strip().partition("\n")[2]  # without the title
    body = re.sub(r"\n{3,}", "\n\n", body.replace("\n## ", "\n### ")).strip()
    write_text(page, f"{before}{START}\n\n{body}\n\n{END}{after}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    update_page(Path(sys.argv[1]))
