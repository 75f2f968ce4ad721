"""The base of every record that an agent sends or stores."""

from typing import Any

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel


class WireModel(BaseModel):
    """Keeps unknown fields, and reads by attribute (`session_id`) or by key (`["sessionId"]`)."""

    model_config = ConfigDict(
        extra="allow", alias_generator=to_camel, validate_by_name=True, defer_build=True
    )

    def __getitem__(self, key: str) -> Any:
        for name, field in type(self).model_fields.items():
            if field.alias == key:
                return getattr(self, name)
        return (self.model_extra or {})[key]

    def __contains__(self, key: str) -> bool:
        return self.get(key) is not None

    def get(self, key: str, default: Any = None) -> Any:
        try:
            return self[key]
        except KeyError:
            return default

    def to_wire(self) -> dict[str, Any]:
        """The record as it came, unknown fields included."""
        return self.model_dump(by_alias=True, exclude_unset=True)
