"""Defines the methods that all of the original's models have."""

from pprint import pformat
from typing import Any, Self

from pydantic import BaseModel, ConfigDict


class Model(BaseModel):
    """Unknown fields are kept, so that the API can say that it ignores them."""

    model_config = ConfigDict(validate_assignment=True, extra="allow", defer_build=True)

    @classmethod
    def from_dict(cls, obj: dict[str, Any] | None) -> Self | None:
        return None if obj is None else cls.model_validate(obj)

    @classmethod
    def from_json(cls, json_str: str) -> Self:
        return cls.model_validate_json(json_str)

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(exclude_none=True)

    def to_json(self) -> str:
        return self.model_dump_json(exclude_none=True)

    def to_str(self) -> str:
        return pformat(self.model_dump())
