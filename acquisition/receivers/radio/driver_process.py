"""Keeps an object in a process of its own, so that a driver which aborts or hangs spares ours."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from radiosurvey.acquisition.core.errors import RadioError, RadioSurveyError
from radiosurvey.acquisition.core.hardware import Clock

_OPEN_S = 180.0  # Opening a USRP loads its FPGA image, which is slow over USB 2.
_CALL_S, _LOOK_S, _EXIT_S = 20.0, 0.1, 2.0

Device = TypeVar("Device")
Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")


class DriverProcess(Generic[Device]):
    """Holds an object in a child process, and calls its methods there.

    Calls run one at a time. A crash, like a call that never returns, is a `RadioError`.
    """

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._pipe, theirs = Pipe()
        self._printed = tempfile.TemporaryFile()  # noqa: SIM115
        with theirs:
            # In a session of its own, it gets neither Ctrl-C nor the loss of the terminal.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=self._printed,
                stderr=self._printed,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )

    @property
    def alive(self) -> bool:
        """Whether it has been neither closed nor found crashed."""
        return not self._pipe.closed

    def open(self, make: Callable[[], Device], meanwhile: Callable[[], None]) -> None:
        """Make the object in the child, calling `meanwhile` while waiting. `make` must pickle.

        After an error it may be tried again.
        """
        self._ask((make, None), _OPEN_S, meanwhile)

    def call(
        self,
        method: Callable[Concatenate[Device, Arguments], Result],
        *arguments: Arguments.args,
        **_: Arguments.kwargs,
    ) -> Result:
        """Call the object's own version of a method there, and return its result."""
        result: Result = self._ask((method.__name__, arguments), _CALL_S, lambda: None)
        return result

    def close(self) -> None:
        """End the child process, by force if it does not exit."""
        self._pipe.close()
        try:
            self._process.wait(_EXIT_S)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        self._printed.close()

    def _ask(self, request: object, timeout_s: float, meanwhile: Callable[[], None]) -> Any:
        if not self.alive:
            raise RadioError("The radio is absent.")
        began_s, began_ns = time.monotonic(), self._clock.monotonic_ns()
        try:
            self._pipe.send(request)
            while not self._pipe.poll(_LOOK_S):
                meanwhile()
                # A simulator's clock may run faster than the wall's, or stand still.
                elapsed_s = (self._clock.monotonic_ns() - began_ns) / 1e9
                if min(elapsed_s, time.monotonic() - began_s) > timeout_s:
                    raise RadioError(f"The radio's driver gave no answer in {timeout_s:g} s.")
            answer = self._pipe.recv()
        except (EOFError, OSError):
            last_words = self._last_words()
            self.close()
            raise RadioError(f"The radio's driver crashed: {last_words}") from None
        except BaseException:  # Its answer would be taken for the next call's.
            self.close()
            raise
        if isinstance(answer, RadioSurveyError):
            raise answer
        return answer

    def _last_words(self) -> str:
        size = os.fstat(self._printed.fileno()).st_size
        tail = os.pread(self._printed.fileno(), 300, max(size - 300, 0))
        return (tail.decode(errors="replace").strip().splitlines() or ["it gave no reason."])[-1]


def _serve(pipe: Connection) -> None:
    # A service manager signals all our processes. This one ends when the other closes the pipe.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    device = None
    while True:
        try:
            function, arguments = pipe.recv()
            if arguments is None:
                device, answer = function(), None
            else:
                answer = getattr(device, function)(*arguments)
        except EOFError:
            return
        except RadioSurveyError as error:
            answer = error
        pipe.send(answer)


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))
