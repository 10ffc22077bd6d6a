"""Print pip constraints that hold each dependency and extra at the lower end of its range."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
for requirements in [project["dependencies"], *project["optional-dependencies"].values()]:
    for requirement in requirements:
        if found := re.match(r"([\w-]+)>=([\d.]+)", requirement):
            print(f"{found[1]}=={found[2]}")
