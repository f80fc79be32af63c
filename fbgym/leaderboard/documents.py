"""Small JSON files that are checked as they are read, and easy to review as they are written."""

import json
from pathlib import Path
from typing import Any, ClassVar, NoReturn, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from fbgym.errors import DataError
from fbgym.report.text import write_text


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class Document(Part):
    kind: ClassVar[str]
    most_bytes: ClassVar[int] = 100_000
    newest_format: ClassVar[int] = 1

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            if path.stat().st_size > cls.most_bytes:
                raise ValueError(f"it is larger than {cls.most_bytes:,} bytes")
            fields = json.loads(path.read_bytes(), object_pairs_hook=_once, parse_constant=_refuse)
            version = fields.get("format", 1) if isinstance(fields, dict) else 1
            if version not in range(1, cls.newest_format + 1):
                raise ValueError(
                    f"its format is {version!r}, and this fbgym reads up to {cls.newest_format}"
                )
            return cls.model_validate(fields)
        except (RecursionError, ValueError) as error:
            raise DataError(f"{path} is not a {cls.kind}: {cause_of(error)}") from error

    def write(self, path: Path) -> None:
        """A line for each field, and for each row of a list."""
        lines = []
        for name, value in self.model_dump().items():
            text = _line(value)
            if isinstance(value, list) and value:
                text = "[\n" + ",\n".join(f"  {_line(row)}" for row in value) + "\n ]"
            lines.append(f' "{name}": {text}')
        write_text(path, "{\n" + ",\n".join(lines) + "\n}\n")


def cause_of(error: Exception) -> str:
    if not isinstance(error, ValidationError):
        return str(error)
    faults = error.errors()[:3]
    return "; ".join(f"{'.'.join(map(str, each['loc']))!r}: {each['msg']}" for each in faults)


def _line(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False)


def _once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A repeated key would show a reviewer one value and the board another."""
    if len(fields := dict(pairs)) < len(pairs):
        raise ValueError("a key appears twice")
    return fields


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not a number that JSON allows")
