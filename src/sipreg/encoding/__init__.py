"""From a user's columns to plain numeric features, with no knowledge of fitting."""

from sipreg.encoding.categories import Category
from sipreg.encoding.columns import Columns, Declarations
from sipreg.encoding.globe import Globe

__all__ = ["Category", "Columns", "Declarations", "Globe"]
