"""How the process talks and ends: one line on stderr, an exit status, and nothing unfinished left behind."""

import gc
import io
import logging
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

import click

from evsr.errors import UsageError, describe, log

_CLOSED_PIPE = 141  # What a shell shows for any tool that SIGPIPE ends.


class _Lines(logging.Handler):
    prefix = "evsr"

    def emit(self, record: logging.LogRecord) -> None:
        label = "error: " if record.levelno >= logging.ERROR else ""
        line = f"{self.prefix}: {label}{record.getMessage()}"
        with suppress(OSError):
            if "tqdm" in sys.modules:
                sys.modules["tqdm"].tqdm.write(line, sys.stderr)
            else:
                print(line, file=sys.stderr)


_lines = _Lines()


def name_command(name: str | None) -> None:
    _lines.prefix = f"evsr {name}"


def run(group: click.Group) -> NoReturn:
    _tune_interpreter()
    sys.stderr = sys.stderr or io.StringIO()  # `2>&-` leaves none.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A file's name may not fit the code page.
    log.addHandler(_lines)
    log.setLevel(logging.INFO)
    log.propagate = False
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:
            signal.signal(getattr(signal, name), _interrupted)
    status = _status(lambda: _invoke(group))
    with suppress(OSError):
        sys.stderr.flush()
    os._exit(status)  # All is written and closed; tearing down numba would add a tenth of a second.


def _tune_interpreter() -> None:
    # Pipelines bring their own threads; idle BLAS threads would spin against them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Where scipy is installed, numba spends 0.15 s loading it, for linear algebra that no kernel uses.
    sys.modules.setdefault("scipy", None)  # type: ignore[arg-type]
    # Imports make objects by the hundred thousand, and none of them is garbage.
    gc.set_threshold(100_000)


def _invoke(group: click.Group) -> None:
    """Click's own `main` is used only to complete words: it would turn a closed pipe into status 1."""
    if "_EVSR_COMPLETE" in os.environ:
        group.main(prog_name="evsr")
    try:
        with group.make_context("evsr", sys.argv[1:]) as context:
            group.invoke(context)
    finally:
        if sys.stdout:
            sys.stdout.flush()


def _status(action: Callable[[], None]) -> int:
    try:
        action()
    except click.exceptions.Exit as end:
        return end.exit_code
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return 2
    except click.UsageError as error:
        path = error.ctx.command_path if error.ctx else "evsr"
        _lines.prefix = path
        log.error(f"{' '.join(error.format_message().split()).rstrip('.')}; see '{path} --help'")
        return 2
    except BrokenPipeError:
        return _CLOSED_PIPE
    except Exception as error:
        log.error(describe(error))
        if os.environ.get("EVSR_TRACEBACK"):
            raise
        return 2 if isinstance(error, UsageError) else 1
    return 0


def _interrupted(number: int, _: object) -> None:
    """Clean up here rather than by an exception, which compilers and finalisers can swallow.

    The signal may have cut an import short, so import nothing: a module not yet whole has nothing to undo.
    """
    signal.signal(number, signal.SIG_IGN)
    workers: list[Any] = getattr(sys.modules.get("multiprocessing"), "active_children", list)()
    for worker in workers:
        worker.terminate()
    for worker in workers:
        worker.join(5)
    getattr(sys.modules.get("evsr.runtime.atomic"), "abandon", list)()
    with suppress(OSError):
        clear = "\r\x1b[K" if os.isatty(2) else ""
        os.write(2, f"{clear}{_lines.prefix}: error: interrupted; unfinished outputs were removed\n".encode())
    # Dying by the signal tells a calling shell loop or make to stop as well.
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
