"""A handout's folder, and the record in it of which exercises it sets."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass
from pathlib import Path

from tilewise.judge import catalog

FORMAT = 1
RECORD = "handout.json"
EXERCISES = "exercises"
"""The folder in a handout that holds its exercises."""


@dataclass(frozen=True)
class Handout:
    """What `tilewise assign` wrote."""

    folder: Path
    title: str
    exercises: tuple[str, ...]

    @classmethod
    def read(cls, folder: Path) -> Handout:
        """Reads the handout in `folder`. Raises ValueError, naming the cause, if it is not a whole one."""
        path = folder / RECORD
        try:
            record = json.loads(path.read_bytes())
        except OSError:
            raise ValueError(
                f"{folder} is not a handout: it has no {RECORD}. Name a folder that `tilewise assign` wrote."
            ) from None
        except ValueError as error:
            raise ValueError(f"{path} is damaged: {error}.") from None
        match record:
            case {"format": int(version)} if version != FORMAT:
                raise ValueError(f"{path} is in format {version}, and this Tilewise reads format {FORMAT}.")
            case {"format": int(), "title": str(title), "exercises": [_, *_] as names}:
                # A missing exercise must not give way to the book's one of the same name.
                found = (catalog.read(folder / EXERCISES / str(name)).name for name in names)
                return cls(folder, title, tuple(dict.fromkeys(found)))
        raise ValueError(f"{path} is damaged: it must give a format, a title and a list of exercises.")

    def record(self) -> str:
        """Returns the text of `handout.json`."""
        facts = {"format": FORMAT, "title": self.title, "exercises": self.exercises}
        return json.dumps(facts, indent=1, ensure_ascii=False) + "\n"

    def use(self) -> None:
        """Makes the judge take these exercises, in this process and in those that it starts."""
        os.environ["TILEWISE_EXERCISES"] = str((self.folder / EXERCISES).resolve())
