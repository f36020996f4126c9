"""Label selectors in their text form (kubernetes/apimachinery `pkg/labels`)."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

_KEY = r"[\w][\w./-]*"
_TERM = re.compile(
    rf"\s*(?:!\s*(?P<absent>{_KEY})|(?P<key>{_KEY})\s*(?:"
    r"(?P<sign>==|!=|=|<|>)\s*(?P<value>[\w.-]*)|\b(?P<set>in|notin)\s*\((?P<values>[\w.,\s-]*)\)"
    r")?)\s*(?:,(?!\s*$)|$)"
)


@dataclass(frozen=True)
class _Requirement:
    key: str
    operator: str
    values: tuple[str, ...] = ()

    def holds(self, value: str | None) -> bool:
        match self.operator:
            case "exists" | "absent":
                return (value is None) == (self.operator == "absent")
            case "!=" | "notin":
                return value not in self.values
            case "<" | ">":
                if value is None or not re.fullmatch(r"-?\d+", value):
                    return False
                difference = int(value) - int(self.values[0])
                return difference < 0 if self.operator == "<" else difference > 0
        return value in self.values


@dataclass(frozen=True)
class LabelSelector:
    requirements: tuple[_Requirement, ...]

    @classmethod
    def parse(cls, text: str) -> "LabelSelector":
        """Raises ValueError. An empty selector matches everything."""
        requirements, position, text = [], 0, text.strip()
        while position < len(text):
            term = _TERM.match(text, position)
            if not term or (term["sign"] in ("<", ">") and not term["value"].isdecimal()):
                raise ValueError(f"{text!r} is not a label selector")
            if term["absent"]:
                requirements.append(_Requirement(term["absent"], "absent"))
            elif term["set"]:
                values = tuple(value.strip() for value in term["values"].split(","))
                requirements.append(_Requirement(term["key"], term["set"], values))
            else:
                operator = term["sign"] or "exists"
                requirements.append(_Requirement(term["key"], operator, (term["value"],)))
            position = term.end()
        return cls(tuple(requirements))

    def matches(self, labels: Mapping[str, str]) -> bool:
        return all(each.holds(labels.get(each.key)) for each in self.requirements)
