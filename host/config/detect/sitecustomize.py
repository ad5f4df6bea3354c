# Written by ralph for one worktree. Python runs this at startup, once it has read its editable
# installs, and those of the user's checkout are pointed to the worktree.
import importlib
import os
import sys

# Pairs of a folder and the one that stands for it. The first is the worktree itself,
# and the first that fits counts.
FOLDERS: "list[tuple[str, str]]" = []


def is_inside(path: str, folder: str) -> bool:
    return (path + os.sep).startswith(folder + os.sep)


def relocate(path: str) -> str:
    real = os.path.realpath(path)
    if "site-packages" in real.split(os.sep):
        return path
    prefixes = [
        os.path.realpath(getattr(sys, name, sys.prefix))
        for name in ("prefix", "base_prefix")
    ]
    # An agent may have installed another job's worktree in an environment that they share.
    own = FOLDERS[0][0]
    job = os.path.relpath(real, os.path.dirname(own)).split(os.sep)[0]
    others = [(os.path.join(os.path.dirname(own), job), own)] if job.isdigit() else []
    for old, new in others + FOLDERS:
        if is_inside(real, old):
            # An environment that lies in the checkout is not the project's code.
            environments = [
                prefix
                for prefix in prefixes
                if prefix != old and is_inside(prefix, old)
            ]
            if any(is_inside(real, environment) for environment in environments):
                return path
            return new + real[len(old) :]
    return path


def relocate_imports() -> None:
    # ralph has already seen to the entries of PYTHONPATH.
    given = [
        os.path.abspath(path)
        for path in os.environ.get("PYTHONPATH", "").split(os.pathsep)
        if path
    ]
    sys.path[:] = [
        relocate(path) if os.path.isabs(path) and path not in given else path
        for path in sys.path
    ]
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__"):
            packages = getattr(module, "MAPPING", {})
            for paths in getattr(module, "NAMESPACES", {}).values():
                paths[:] = map(relocate, paths)
        elif name == "editables.redirector":
            packages = getattr(module.RedirectingFinder, "_redirections", {})
        else:
            continue
        for package in packages:
            packages[package] = relocate(packages[package])


def run_shadowed_sitecustomize() -> None:
    folder = os.path.dirname(__file__)
    sys.path[:] = [path for path in sys.path if path != folder]
    this = sys.modules.pop("sitecustomize")
    try:
        importlib.import_module("sitecustomize")
    except ImportError:
        pass
    finally:
        sys.modules.setdefault("sitecustomize", this)


relocate_imports()
run_shadowed_sitecustomize()
