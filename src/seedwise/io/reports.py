"""Results that can be saved as an HTML page."""

from pathlib import Path

from seedwise.core.results import Record
from seedwise.core.types import Location
from seedwise.io.atomic import write_text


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
