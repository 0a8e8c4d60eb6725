"""Print pip constraints that hold each dependency, those of the extras too, at the lowest version allowed."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
extras = project["optional-dependencies"]
for_users = [each for name in extras.keys() - {"test", "bench", "lint"} for each in extras[name]]
for requirement in [*project["dependencies"], *for_users]:
    if not requirement.startswith("huesift"):
        bound = re.match(r"([\w.-]+)(?:\[.*\])?>=([\w.]+)", requirement)
        if bound is None:
            raise SystemExit(f"pyproject.toml gives {requirement} no lowest version")
        print(f"{bound[1]}=={bound[2]}")
