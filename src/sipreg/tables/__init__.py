"""Tables as people save them: reading their cells as numbers and dates, and writing results beside them."""

from sipreg.tables.options import ReadOptions
from sipreg.tables.read import read_table
from sipreg.tables.table import Column, Table, name_key
from sipreg.tables.write import write_csv

__all__ = ["Column", "ReadOptions", "Table", "name_key", "read_table", "write_csv"]
