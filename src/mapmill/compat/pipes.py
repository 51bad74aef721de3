"""Run a command between two pipes: blocks of lines go in, and blocks of lines come out.

The command's stdin, stdout and stderr each have a thread of their own. So the task and the command cannot
deadlock, in whatever order the command reads and writes. Only a few blocks are in memory at a time.
"""

from __future__ import annotations

import contextlib
import queue
import re
import signal
import subprocess
import sys
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import IO, Any

from mapmill import JobError
from mapmill.columns import Bytes
from mapmill.compat.programs import resolve_command
from mapmill.compat.task_directory import TaskDirectory
from mapmill.model import hadoop_keys
from mapmill.model.processes import kill_tree

DEFAULT_TIMEOUT_MILLISECONDS = 600_000
_PIPE_BYTES = 64 << 10
_BLOCK_BYTES = 512 << 10
_BLOCKS_HELD = 4
_POLL_SECONDS = 0.1
#: If a command has exited and its pipes were silent for this long, all of its output has been read.
_DRAIN_SECONDS = 2
_TAIL_LINES, _TAIL_WIDTH = 20, 500
_WRITTEN, _ENDED = "a block was written", "a stream ended"
_COUNTER = re.compile(rb"reporter:counter:([^,]*),([^,]*),([-+]?\d+)\s*")


@dataclass(frozen=True)
class Command:
    """A program and its arguments, as a job names them."""

    #: What messages call it, such as "the mapper `python3 map.py`".
    title: str
    words: tuple[str, ...]
    #: The exit codes that count as success. None means that every code does.
    good_exits: tuple[int, ...] | None = (0,)


def silence_limit(conf: Mapping[str, str]) -> float:
    """For how many seconds a command may go without reading or writing."""
    return hadoop_keys.whole_number(conf, hadoop_keys.TIMEOUT, DEFAULT_TIMEOUT_MILLISECONDS) / 1000 or float(
        "inf"
    )


class Pipe:
    """A running command. Call `feed` any number of times, then `finish`, and always `close`.

    A bad exit code or too long a silence raises JobError, with the last lines of the command's stderr.
    `close` kills the command and its descendants if they are still running.
    """

    def __init__(self, command: Command, directory: TaskDirectory) -> None:
        self._command, self._context = command, directory.context
        self._silence_limit = silence_limit(directory.context.conf)
        self._inputs: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._events: queue.SimpleQueue[bytes | str] = queue.SimpleQueue()
        self._room = threading.Semaphore(_BLOCKS_HELD)
        self._unwritten, self._open_streams, self._closed = 0, 2, False
        self._last_progress = time.monotonic()
        self._counts: Counter[tuple[bytes, bytes]] = Counter()
        self._tail: deque[bytes] = deque(maxlen=_TAIL_LINES)
        try:
            self._process = subprocess.Popen(
                resolve_command(command.words, directory.folder, directory.environment),
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd=directory.folder,
                env=directory.environment,
            )
        except (OSError, ValueError) as error:
            raise JobError(
                f"{command.title} could not be started: {getattr(error, 'strerror', None) or error}"
            ) from None
        _in_thread(self._write, self._process.stdin)
        _in_thread(self._read_output, self._process.stdout)
        _in_thread(self._read_errors, self._process.stderr)

    def feed(self, data: Any) -> Iterator[Bytes]:
        """Send bytes, and yield the lines that come back meanwhile."""
        self._inputs.put(data)
        self._unwritten += 1
        return self._lines_while(lambda: self._unwritten > 1)

    def finish(self) -> Iterator[Bytes]:
        """End the input, yield the remaining lines, and check how the command ended."""
        self._inputs.put(None)
        yield from self._lines_while(lambda: self._open_streams > 0)
        self._wait(self._process.wait)
        self._check_exit()
        for (group, name), amount in self._counts.items():
            self._context.count(group.decode(errors="replace"), name.decode(errors="replace"), amount)

    def close(self) -> None:
        self._closed = True
        self._inputs.put(None)
        self._room.release()
        kill_tree(self._process)

    def _lines_while(self, waiting: Callable[[], bool]) -> Iterator[Bytes]:
        while waiting():
            event = self._wait(lambda seconds: self._events.get(timeout=seconds))
            if isinstance(event, bytes):
                self._room.release()
                yield Bytes.lines(event)
            self._unwritten -= event is _WRITTEN
            self._open_streams -= event is _ENDED
            if not self._open_streams:  # A failed command ends the task before all input is read.
                self._check_exit()

    def _wait(self, attempt: Callable[[float], Any]) -> Any:
        self._last_progress = time.monotonic()
        while time.monotonic() - self._last_progress < self._silence_limit:
            with contextlib.suppress(queue.Empty, subprocess.TimeoutExpired):
                return attempt(_POLL_SECONDS)
            self._context.check_cancelled()
            if time.monotonic() - self._last_progress > _DRAIN_SECONDS:
                self._check_exit()  # A child of the command may hold the pipes open after it has exited.
        raise self._failure(f"neither read nor wrote for {self._silence_limit:g} s ({hadoop_keys.TIMEOUT})")

    def _check_exit(self) -> None:
        code, good = self._process.poll(), self._command.good_exits
        if code is not None and good is not None and code not in good:
            killed = f"was ended by signal {-code} ({signal.strsignal(-code)})" if code < 0 else None
            raise self._failure(killed or f"failed with exit code {code}")

    def _failure(self, what: str) -> JobError:
        where = f" on {self._context.input_file}" if self._context.input_file else ""
        lines = [f"{self._command.title} {what}{where}"]
        if tail := list(self._tail):
            lines[0] += ". Its stderr ended with:"
            lines += [f"  {line.decode(errors='replace')}" for line in tail]
        if {"|", "<", ">", "&&"} & set(self._command.words):
            lines.append("Commands run without a shell. To use one, write: sh -c '...'")
        return JobError("\n".join(lines))

    def _write(self, stream: IO[bytes]) -> None:
        while (data := self._inputs.get()) is not None:
            rest = memoryview(data)
            # The command may stop reading early. Its exit code tells whether that is a failure.
            with contextlib.suppress(OSError):
                while rest:
                    rest = rest[stream.write(rest[:_PIPE_BYTES]) :]
                    self._last_progress = time.monotonic()
            self._events.put(_WRITTEN)

    def _blocks(self, stream: IO[bytes], least: int, most: float) -> Iterator[bytes]:
        """Yield blocks of whole lines, of at least `least` bytes. A line longer than `most` is cut."""
        held = bytearray()
        while not self._closed and (chunk := stream.read(_PIPE_BYTES)):
            self._last_progress = time.monotonic()
            searched = max(len(held), least) - 1
            held += chunk
            # A CR at the very end may be half of a CRLF.
            if cut := max(held.rfind(b"\n", searched), held.rfind(b"\r", searched, -1)) + 1:
                yield bytes(held[:cut])
                del held[:cut]
            elif len(held) > most:
                yield bytes(held)
                held.clear()
        if held and not self._closed:
            yield bytes(held)

    def _read_output(self, stream: IO[bytes]) -> None:
        for block in self._blocks(stream, _BLOCK_BYTES, float("inf")):
            self._room.acquire()
            self._events.put(block)
        self._events.put(_ENDED)

    def _read_errors(self, stream: IO[bytes]) -> None:
        for block in self._blocks(stream, 1, _BLOCK_BYTES):
            shown = []
            for line in block.splitlines():
                if counter := _COUNTER.fullmatch(line):
                    self._counts[counter[1], counter[2]] += int(counter[3])
                else:
                    shown.append(line.removeprefix(b"reporter:") + b"\n")
            self._tail.extend(line[:-1][-_TAIL_WIDTH:] for line in shown[-_TAIL_LINES:])
            with contextlib.suppress(OSError, ValueError):  # Our own stderr may be closed.
                sys.stderr.write(b"".join(shown).decode(errors="replace"))
        self._events.put(_ENDED)


def _in_thread(work: Callable[[IO[bytes]], None], stream: IO[bytes] | None) -> None:
    def run() -> None:
        assert stream
        with stream:
            work(stream)

    threading.Thread(target=run, daemon=True).start()
