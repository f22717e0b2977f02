"""Trees: tuples, lists, dicts, namedtuples, dataclasses and registered classes, around leaves.

A transform takes a tree apart, works on the leaves, and puts it together again.
"""

from minigrad.tree.matching import Mismatch as Mismatch
from minigrad.tree.matching import bare as bare
from minigrad.tree.matching import leaves_like as leaves_like
from minigrad.tree.matching import paths as paths
from minigrad.tree.nodes import Tree as Tree
from minigrad.tree.nodes import is_container as is_container
from minigrad.tree.nodes import may_hold_arrays as may_hold_arrays
from minigrad.tree.nodes import register
from minigrad.tree.structure import LEAF as LEAF
from minigrad.tree.structure import Structure as Structure
from minigrad.tree.structure import flatten, leaves, unflatten
from minigrad.tree.structure import flatten_whole as flatten_whole
from minigrad.tree.structure import map_leaves as map_leaves
from minigrad.tree.structure import map_whole as map_whole
from minigrad.tree.updates import NoDerivative as NoDerivative
from minigrad.tree.updates import map, ravel

__all__ = ["flatten", "leaves", "map", "ravel", "register", "unflatten"]
