"""The server's process: its socket, its state, and a clean stop."""

import fcntl
import logging
import signal
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import uvicorn

from tidegate.connectors.failures import DeniedError
from tidegate.connectors.http.server import quiet_config
from tidegate.connectors.listening import is_loopback, listen
from tidegate.diagnostics import TidegateError, mistake, run_error
from tidegate.project.files import find_files
from tidegate.project.options import Options
from tidegate.server.app import application
from tidegate.server.guard import Guard
from tidegate.server.served import Served
from tidegate.server.workspace import Workspace
from tidegate.storage import disk
from tidegate.storage.folder import DRY_RUN, StateFolder

log = logging.getLogger("tidegate")

SHORTEST_PUBLIC_TOKEN = 16


@dataclass(frozen=True)
class Access:
    host: str
    port: int
    token: str
    hosts: Sequence[str] = ()
    folders: Sequence[Path] = ()


def serve(path: Path, options: Options, access: Access, announce: Callable[[str], None]) -> None:
    """Return after SIGINT or SIGTERM. `announce` is given the address, once it answers."""
    if not path.is_dir():
        find_files([path])
    public = not is_loopback(access.host)
    if public and len(access.token) < SHORTEST_PUBLIC_TOKEN:
        message = f"beyond loopback, the token needs {SHORTEST_PUBLIC_TOKEN} characters or more"
        raise mistake("bad-option", message, hint="unset TIDEGATE_TOKEN to have one made")
    with ExitStack() as opened:
        try:
            socket = opened.enter_context(listen(access.host, access.port))
        except DeniedError as error:
            raise run_error("io-error", str(error), hint=error.hint) from None
        served = _served(path.absolute(), options, access, opened)
        guard = Guard(application(served), served.tokens, [access.host, *access.hosts], public)
        server = uvicorn.Server(quiet_config(guard))
        opened.callback(served.close)
        served.deployer.begin()
        if public:
            log.warning("the token travels in the clear; put a proxy with TLS in front")
        host = f"[{access.host}]" if ":" in access.host else access.host
        # uvicorn takes over the signals only on the main thread, and raises them again at its end.
        thread = threading.Thread(target=server.run, args=[[socket]], name="server", daemon=True)
        _obey_signals(server, served)
        thread.start()
        announce(f"http://{host}:{socket.getsockname()[1]}/")
        thread.join()


def _served(path: Path, options: Options, access: Access, opened: ExitStack) -> Served:
    assert options.state is not None
    state = options.state.absolute()
    for each in [state, *([state / DRY_RUN] if options.dry_run else [])]:
        with StateFolder.claim(each) as folder:
            pass
    own = folder.path / "server"
    with disk.failures(own):
        own.mkdir(exist_ok=True)
        lock = opened.enter_context((own / "lock").open("wb"))
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        message = f"another server has {state}"
        raise run_error("state-in-use", message, hint="stop that one") from None
    place = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
    workspace = Workspace(place, replace(options, state=state), folder, access.folders)
    return Served(workspace, access.token, own)


def _obey_signals(server: uvicorn.Server, served: Served) -> None:
    def stop(*_: object) -> None:
        """A second signal does not wait. The next run then recovers as from a crash."""
        served.closing = server.should_exit = True
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_DFL)

    def deploy() -> None:
        try:
            saved = served.workspace.saved()
            served.deployer.deploy(saved, "on SIGHUP", saved)
        except TidegateError as error:
            log.error("nothing is deployed: %s", error.diagnostics[0].message)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    signal.signal(signal.SIGHUP, lambda *_: threading.Thread(target=deploy, daemon=True).start())
