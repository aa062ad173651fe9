"""Tell the user of an error that ends a command, or one host's part of it."""

import sys

from tersely.report.words import error_text
from tersely.support.errors import TerselyError


def print_error(error: TerselyError | OSError) -> int:
    """Print the error in one line, and return the exit status that it calls for."""
    print(f"tersely: {error_text(error)}", file=sys.stderr)
    return error.exit_status if isinstance(error, TerselyError) else TerselyError.exit_status
