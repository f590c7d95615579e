"""Sizes past which input is refused, each well above real use.

They turn a mistake, or a small file that inflates enormously, into a quick message
instead of an exhausted machine.
"""

# Just under the size that Pillow itself refuses to open.
MAX_IMAGE_PIXELS = 175_000_000
MAX_CLASSES = 10_000
# Rows times columns, empty cells included.
MAX_TABLE_CELLS = 500_000_000
MAX_CELL_CHARACTERS = 10_000_000
# The contents of each kind of file, once inflated.
MAX_TABLE_BYTES = 8 * 2**30
MAX_XLSX_BYTES = 2 * 2**30
MAX_NPZ_BYTES = 32 * 2**30
