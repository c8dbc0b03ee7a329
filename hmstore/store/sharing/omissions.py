"""What an export leaves out, gathered so that each reason is given once."""

from dataclasses import dataclass, field


@dataclass
class Omissions:
    _names: dict[tuple[str, str], list[str]] = field(default_factory=dict)
    _notes: list[str] = field(default_factory=list)

    def note(self, text: str) -> None:
        self._notes.append(text)

    def add(self, reason: str, name: str, *, advice: str = "") -> None:
        self._names.setdefault((reason, advice), []).append(name)

    def messages(self) -> list[str]:
        left_out = [
            f"Left out of the export, because {reason}: {', '.join(dict.fromkeys(names))}. {advice}".rstrip()
            for (reason, advice), names in self._names.items()
        ]
        return left_out + self._notes
