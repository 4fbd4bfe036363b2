"""Results that can be saved as an HTML page."""

from dataclasses import dataclass
from pathlib import Path

from seedwise.core.results import Record
from seedwise.core.types import Location
from seedwise.io.atomic import write_text


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class PagedRecord(Record):
    """A result with a report of its own. Subclasses implement ``to_html``."""

    def to_html(self) -> str:
        """Render one page that needs no other file and runs no script."""
        raise NotImplementedError

    def save(self, path: Location) -> None:
        """Write the report to a file.

        Args:
            path: A name that ends in ``.json`` gets ``to_dict()``, and any other the HTML page.
        """
        write_text(path, self.to_json() if Path(path).suffix.lower() == ".json" else self.to_html())
