"""What the command prints, and the codes with which it exits."""

import os
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import click

MISTAKE, GAP_TOO_LARGE, INTERRUPTED = 2, 3, 130


def _one_line(message: object) -> str:
    """Fit a message on one line, with nothing in it that a terminal would obey."""
    line = " ".join(str(message).split())
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in line)


def say(message: object, prefix: str = "") -> None:
    """Write a message on standard error. The library's `pos_label` is --positive there."""
    flags = {f"`{each.name}`": each.opts[0] for each in click.get_current_context().command.params}
    line = re.sub(r"`\w+`", lambda name: flags.get(name[0], name[0]), _one_line(message))
    click.echo(prefix + line, err=True)


def show(result: object, written: Iterable[Path] = ()) -> None:
    """Write a result on standard output, and say which files were written."""
    for line in str(result).splitlines():
        click.echo(_one_line(line))
    for path in written:
        say(f"Wrote {path}")


def _show_warning(message: object, category: type, *_: object, **__: object) -> None:
    if not issubclass(category, DeprecationWarning):  # Users cannot mend a library's deprecation.
        say(message, "Warning: ")


@contextmanager
def plain_errors() -> Iterator[None]:
    """Turn a mistake in the input, and any warning, into one line without a traceback."""
    with warnings.catch_warnings():
        warnings.showwarning = _show_warning
        try:
            yield
        except (ValueError, OSError, MemoryError) as error:
            if os.environ.get("FAIRTWIN_TRACEBACK") or isinstance(error, BrokenPipeError):
                raise
            say(str(error) or "There is not enough memory. Use a sample of the rows.", "Error: ")
            raise SystemExit(MISTAKE) from None
        except KeyboardInterrupt:
            raise SystemExit(INTERRUPTED) from None
