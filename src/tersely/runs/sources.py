"""Walk a folder for what may hold recorded runs: files, and the folders in which OpenHands keeps one run each."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from tersely.runs.rows import EVENT_FILE

_IGNORED_FOLDERS = {".git", "node_modules", "tool-results"}


def find_sources(root: Path, on_error: Callable[[OSError], None]) -> Iterator[Path]:
    """Yield each file under `root` in name order, except hidden ones. `on_error` hears of unreadable folders."""
    if not root.is_dir():
        yield root
        return
    for path, subfolders, names in os.walk(root, onerror=on_error):
        folder = Path(path)
        subfolders[:] = sorted(set(subfolders) - _IGNORED_FOLDERS)  # os.walk descends into what is left in this list
        if _is_openhands_run(folder, names):
            yield folder
        elif _is_harbor_run(folder, names):
            # Harbor also keeps the agent's own log of the same run here. Read only the trajectories.
            subfolders.clear()
            yield from _visible_files(folder, [name for name in names if name.startswith("trajectory")])
        else:
            yield from _visible_files(folder, names)


def _is_openhands_run(folder: Path, file_names: list[str]) -> bool:
    """Return whether the folder holds one OpenHands run, with a file for each event."""
    return folder.name == "events" and any(EVENT_FILE.fullmatch(name) for name in file_names)


def _is_harbor_run(folder: Path, file_names: list[str]) -> bool:
    """Return whether the folder is where Harbor saved an agent's trajectory."""
    return folder.name == "agent" and "trajectory.json" in file_names


def _visible_files(folder: Path, names: list[str]) -> list[Path]:
    """Return the paths of the named files in name order, without hidden files, pipes or broken links."""
    paths = [folder / name for name in sorted(names) if not name.startswith(".")]
    return [path for path in paths if path.is_file()]
