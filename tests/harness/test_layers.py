"""A folder of the runtime includes only the folders before it."""

import re
import unittest

import tools

LAYERS = ["base", "pe", "metadata", "types", "gc", "vm", "jit", "win32", "interop", "domain", "corelib", "image", "inspect", "inspector", "optimizer", "apphost", "host", "cli"]


class Layers(unittest.TestCase):
    def test_includes_point_downwards(self):
        sources = tools.ROOT / "src"
        self.assertEqual(sorted(LAYERS), sorted(folder.name for folder in sources.iterdir()))
        for path in sources.rglob("*.[chS]"):
            own = LAYERS.index(path.relative_to(sources).parts[0])
            for included in re.findall(r'#include "(\w+)/', path.read_text()):
                self.assertLessEqual(LAYERS.index(included), own, path)
