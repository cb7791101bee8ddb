"""Levels of detail: a large scene at several densities, and the choice among them for a view.

The words of this package:

- A **leaf** is a box of the scene, at the bottom of a spatial tree.
- A **level** is one density. Level 0 is the finest, and holds the scene's own splats.
- A **row range** is the splats of one leaf at one level. It is the unit that is chosen, uploaded and evicted.
- A **chunk** is a group of row ranges that are read together, usually one file.

`levels.py` has the data, `build.py` and `merge.py` make it, and `visibility.py` and `refinement.py` choose a
row range for each leaf under a budget of splats.
"""

from .levels import Chunk, Levels, Scene, sample_of

__all__ = ["Chunk", "Levels", "Scene", "sample_of"]
