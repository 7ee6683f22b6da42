"""The project's files, as they are saved and with unsaved texts laid over them."""

import os
import re
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from hashlib import blake2b
from pathlib import Path
from typing import Literal

from tidegate.catalog.built_in import REJECTED
from tidegate.connectors.fence import FENCE
from tidegate.connectors.registry import scheme_of
from tidegate.diagnostics import TidegateError, mistake
from tidegate.project.files import DRAFTS, SETTINGS_FILE, files_under
from tidegate.project.options import Options
from tidegate.project.program import STANDARD_STREAM, Program
from tidegate.project.project import Project
from tidegate.runtime.deploy.preview import use_learnt_columns
from tidegate.runtime.live.simulated import SCHEME as SIMULATOR
from tidegate.server.fence import Fence, admit_the_rest
from tidegate.server.posting import with_posted_inputs
from tidegate.storage import disk
from tidegate.storage.folder import StateFolder

Texts = Mapping[str, str]
"""A whole project: each program file's text, by its path in the project's folder."""
Kind = Literal["flow", "sql", "design", "python", "settings", "data"]

_KINDS: dict[str, Kind] = {".flow.json": "flow", ".sql": "sql", ".tide": "design", ".py": "python"}
_DATA = re.compile(r"\.(csv|tsv|json|jsonl|ndjson|parquet|txt|log)(\.gz|\.zst)?$", re.IGNORECASE)
_FOLDER = r"(?!\.|__|node_modules/)[^/\\\x00-\x1f]{1,100}/"
_NAME = re.compile(rf"({_FOLDER}){{0,8}}[^./\\\x00-\x1f][^/\\\x00-\x1f]{{0,100}}")
_NEW_MODE = 0o644


class Workspace:
    def __init__(
        self, path: Path, options: Options, folder: StateFolder, allowed: Sequence[Path]
    ) -> None:
        """If `path` is a file, the other programs that are now beside it are left out."""
        assert options.state is not None
        self.path = path
        self.root = path if path.is_dir() else path.parent
        self.options, self.folder = options, folder
        self.fence = Fence([self.root, *allowed], options.state)
        self._own = Fence([self.root], options.state)
        self.editing = threading.RLock()
        """Held from reading a file's version to writing the next."""
        self._left_out: set[str] = set()
        if path != self.root:
            self._left_out = self.saved().keys() - {path.name, SETTINGS_FILE}

    def files(self) -> Iterator[tuple[str, Kind]]:
        for path in files_under(self.root):
            name = path.relative_to(self.root).as_posix()
            is_shown = name not in self._left_out and name.isprintable()
            if is_shown and (kind := kind_of(name)) and self._own.holds(path) and path.is_file():
                yield name, kind

    def saved(self) -> dict[str, str]:
        """One that cannot be read is left for the compiler to report."""
        texts = {}
        for name in (name for name, kind in self.files() if kind != "data"):
            with suppress(OSError, UnicodeError):
                texts[name] = (self.root / name).read_text(encoding="utf-8-sig")
        return texts

    def place(self, name: str) -> Path:
        """Return where a program's file is or would be, if a request may touch it."""
        if not (_NAME.fullmatch(name) and self._own.holds(path := self.root / name)):
            hint = "give a path inside the project's folder, such as rules/heat.tide"
            raise mistake("outside-project", "this is not one of the project's files", hint=hint)
        if kind_of(name) in (None, "data") or name in self._left_out:
            hint = f"a program's files end in {', '.join(_KINDS)}, beside {SETTINGS_FILE}"
            raise mistake("not-a-program", f"{name} is not one of the program's files", hint=hint)
        above = [self.root / each for each in Path(name).parents[:-1]]
        is_apart = (
            each.is_file() or each.is_symlink() or (each / SETTINGS_FILE).exists() for each in above
        )
        if os.path.isdir(path) or any(is_apart):  # noqa: PTH112 (Path's raises for a long name)
            raise mistake("not-a-program", f"{name} cannot be one of the program's files")
        return path

    def write(self, name: str, text: str | None) -> None:
        path = self.place(name)
        with disk.failures(path):
            if text is None:
                path.unlink(missing_ok=True)
                return
            path = path.resolve()
            mode = path.stat().st_mode if path.exists() else _NEW_MODE
            path.parent.mkdir(parents=True, exist_ok=True)
            disk.replace_file(path, text.encode())
            path.chmod(mode)

    @contextmanager
    def standing(self, texts: Texts, fence: Callable[[Path], None] | None = None) -> Iterator[None]:
        """Have this thread take `texts` for the project, and reach no file beyond the fence."""
        gone = dict.fromkeys((*self.saved(), *self._left_out))
        drafts = DRAFTS.set({self.root / name: text for name, text in {**gone, **texts}.items()})
        fenced = FENCE.set(fence or self.fence.require)
        try:
            yield
        finally:
            FENCE.reset(fenced)
            DRAFTS.reset(drafts)

    def load(self, **options: object) -> Project:
        """Call it while some texts are `standing`."""
        project = Project.load([self.root], replace(self.options, **options))  # type: ignore[arg-type]
        use_learnt_columns(project, self.folder)
        return project

    @contextmanager
    def loaded(self, texts: Texts, **options: object) -> Iterator[Project]:
        """Give the project for a look that connects to nothing."""
        with self.standing(texts):
            project = self.load(**options)
            project.secrets.needed = False
            try:
                with project.discreet():
                    yield project
            finally:
                project.close()
                project.python.unload()

    def checked(self, project: Project) -> tuple[Project, Program]:
        """Return a loaded project and its program, as they would be served."""
        project, program = with_posted_inputs(project)
        if not project.options.virtual:
            admit_the_rest(program)
        return project, program

    @contextmanager
    def compiled(
        self, texts: Texts, *, partial: bool = False, **options: object
    ) -> Iterator[tuple[Project, Program]]:
        """If `partial`, its flows may have branches that lead nowhere yet."""
        if partial:
            options["outputs"] = [(REJECTED, STANDARD_STREAM)]
        with self.loaded(texts, **options) as loaded:
            project, program = self.checked(loaded)
            with closing(project):
                yield project, program

    def servable(self, **options: object) -> Project:
        """Load the texts that are `standing`, for a run. Its launch reports their mistakes."""
        project = self.load(**options)
        try:
            project, program = with_posted_inputs(project)
        except TidegateError:
            return project
        with project.discreet():
            admit_the_rest(program)
        return project


def uses_simulator(program: Program) -> bool:
    urls = [each.source.settings.url for each in program.bindings]
    urls += filter(None, (each.url for each in program.actions))
    return SIMULATOR in map(scheme_of, urls)


def kind_of(name: str) -> Kind | None:
    if name == SETTINGS_FILE:
        return "settings"
    found = (kind for suffix, kind in _KINDS.items() if name.lower().endswith(suffix))
    return next(found, "data" if _DATA.search(name) else None)


def is_empty(texts: Texts) -> bool:
    return all(kind_of(name) in ("settings", "python") for name in texts)


def version_of(text: str) -> str:
    return blake2b(text.encode(), digest_size=12).hexdigest()


def require_version(name: str, text: str | None, version: str | None) -> None:
    """A file that does not exist has None for both."""
    if (None if text is None else version_of(text)) != version:
        what = "has been removed" if text is None else "exists, and is not as you last read it"
        hint = "read it again, and make your change to that version"
        raise mistake("stale-version", f"{name} {what}", hint=hint)
