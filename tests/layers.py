"""Checks that each folder includes only those that the build declares before it.

The order is that of the top folders, and within each that of its CMakeLists.txt.
"""

import re
import subprocess
import sys
from pathlib import Path

TOP_FOLDERS = ["proto", "io", "coordinator", "runtime", "apps", "deploy"]
PUBLIC_HEADERS = "runtime/include"
INCLUDE = re.compile(rf'^#include ["<]((?:bsp|{"|".join(TOP_FOLDERS)})/[^">]+)', re.M)
DECLARATION = re.compile(r"^bsp_(?:add_folder|bundle_app)\(([\w/]+)", re.M)

# Folders that are not static libraries, each with the declared folder that it comes before.
OTHER_TARGETS = {
    PUBLIC_HEADERS: "io/",  # They include nothing else, and the reader fills their Table.
    "runtime/sdk": "runtime/",
    "apps/graphs": "deploy/",
    "deploy/watch/web/module": "deploy/cli",
}


def declared_order(root):
    order = ["proto"]
    for top in TOP_FOLDERS:
        for name in DECLARATION.findall((root / top / "CMakeLists.txt").read_text()):
            order.append(name if name.startswith(f"{top}/") else f"{top}/{name}")
    for folder, following in OTHER_TARGETS.items():
        place = next(
            at
            for at, other in enumerate(order)
            if other.startswith(following) and other not in OTHER_TARGETS
        )
        order.insert(place, folder)
    return order


def folder_of(path):
    if path.startswith(("bsp/", PUBLIC_HEADERS)):
        return PUBLIC_HEADERS
    return "runtime/sdk" if path.startswith("runtime/sdk/") else str(Path(path).parent)


def fault(order, folder, used):
    if used not in order:
        return f"{used} is not declared in a CMakeLists.txt"
    if order.index(used) > order.index(folder):
        return f"{used} comes after {folder}"
    if folder == PUBLIC_HEADERS and used != folder:
        return "the public headers are installed alone"
    if folder.startswith("apps/") and not used.startswith(("apps/", PUBLIC_HEADERS)):
        return "apps use only the public headers"
    if folder.startswith("deploy/") and used.startswith("apps/"):
        return "apps are loaded as plugins"
    return None


def faults(root):
    order = declared_order(root)
    files = subprocess.check_output(["git", "ls-files", *TOP_FOLDERS], cwd=root, text=True)
    for path in files.splitlines():
        if not path.endswith((".cc", ".h")):
            continue
        folder = folder_of(path)
        if folder not in order:
            yield f"{path}: {folder} is not declared in a CMakeLists.txt"
            continue
        for header in INCLUDE.findall((root / path).read_text()):
            if why := fault(order, folder, folder_of(header)):
                yield f"{path} includes {header}, but {why}"


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1]))) or None)
