"""Which classes are nodes of a tree, and how each is taken apart and made again."""

import dataclasses
import functools
import inspect
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from types import SimpleNamespace
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from minigrad.errors import InputError
from minigrad.tree.attributes import Withheld, are_alike, attributes_of, is_cached, is_setting

Tree: TypeAlias = Any
Keys: TypeAlias = tuple[Hashable, ...]
Flatten: TypeAlias = Callable[[Any], tuple[Iterable[Tree], Any]]
Unflatten: TypeAlias = Callable[[Any, Any], Tree]
C = TypeVar("C", bound=type)

_BUILT_IN = (tuple, list, dict, float, complex, int, bool, str, slice, type(None))
_INDEX_PARTS = frozenset({int, slice, type(None), type(...)})


@dataclasses.dataclass(frozen=True)
class Node:
    """The way to take apart, and to make, the instances of some classes."""

    def entries(self, node: Tree) -> tuple[Keys, Iterable[Tree]]:
        """The names of the children, if they have any, and the children."""
        raise NotImplementedError

    def rest(self, node: Tree) -> tuple[Any, dict[str, Any]]:
        """What else `make` needs, and the attributes that `make` would not put back."""
        raise NotImplementedError

    def make(self, kind: Any, keys: Keys, values: list[Tree], static: Any) -> Tree:
        raise NotImplementedError


class Collection(Node):
    """A tuple, list or dict, or a subclass of one."""

    def entries(self, node: Tree) -> tuple[Keys, Iterable[Tree]]:
        return (tuple(node), node.values()) if isinstance(node, dict) else ((), node)

    def rest(self, node: Tree) -> tuple[Any, dict[str, Any]]:
        factory = node.default_factory if isinstance(node, defaultdict) else None
        if getattr(node, "__dict__", None) is node:
            return Recipe(factory, is_own_namespace=True), {}
        attributes = rest = attributes_of(node)
        if not all(map(is_setting, attributes.values())):
            # What the constructor derives from the entries, it can derive from new ones.
            content = dict(node) if isinstance(node, dict) else list(node)
            rest = _differing(attributes, _constructed(type(node), content))
        return Recipe(factory, tuple(name for name in attributes if name not in rest)), rest

    def make(self, kind: Any, keys: Keys, values: list[Tree], static: Any) -> Tree:
        content: Any = dict(zip(keys, values, strict=True)) if issubclass(kind, dict) else values
        node = _filled(kind, content)
        if isinstance(node, defaultdict):
            object.__setattr__(node, "default_factory", static.factory)
        if static.is_own_namespace:
            object.__setattr__(node, "__dict__", node)
        fresh = _constructed(kind, content) if static.derived else {}
        for name in static.derived:
            object.__setattr__(node, name, fresh.get(name, Withheld(f"{kind.__name__}.{name}")))
        return node


class Recipe(NamedTuple):
    """What a subclass of a collection needs besides its entries."""

    factory: Any = None  # of a defaultdict
    derived: tuple[str, ...] = ()  # the attributes that its constructor sets
    is_own_namespace: bool = False  # as after `self.__dict__ = self`


def _filled(kind: Any, content: Any) -> Tree:
    """An instance with these entries. Its constructor could validate, or transform, a gradient."""
    if hasattr(kind, "n_sequence_fields"):  # such as time.struct_time, which has no other way
        return kind(content)
    if issubclass(kind, tuple):
        return tuple.__new__(kind, content)
    base: Any = next(base for base in (OrderedDict, dict, list) if issubclass(kind, base))
    node = base.__new__(kind)
    if base is OrderedDict:
        for key, value in content.items():
            OrderedDict.__setitem__(node, key, value)
    else:
        base.__init__(node, content)
    return node


def _constructed(kind: Any, content: Any) -> dict[str, Any]:
    """The attributes that the constructor sets for these entries; none if it cannot take them."""
    try:
        return attributes_of(kind(*content) if hasattr(kind, "_fields") else kind(content.copy()))
    except Exception:
        return {}


class Record(Node):
    """A class whose children are its attributes."""

    def entries(self, node: Tree) -> tuple[Keys, Iterable[Tree]]:
        found = {k: v for k, v in attributes_of(node).items() if not is_cached(node, k)}
        return tuple(found), found.values()

    def rest(self, node: Tree) -> tuple[Any, dict[str, Any]]:
        keys = self.entries(node)[0]
        return None, {k: v for k, v in attributes_of(node).items() if k not in keys}

    def make(self, kind: Any, keys: Keys, values: list[Tree], static: Any) -> Tree:
        node = _blank(kind)  # its constructor would validate, or transform, a gradient
        for name, value in zip(keys, values, strict=True):
            object.__setattr__(node, str(name), value)
        return node


def _blank(kind: Any) -> Any:
    base: Any = SimpleNamespace if issubclass(kind, SimpleNamespace) else object
    return base.__new__(kind)


class Dataclass(Record):
    """Only its fields are children."""

    def entries(self, node: Tree) -> tuple[Keys, Iterable[Tree]]:
        names = tuple([name for name in _field_names(type(node)) if hasattr(node, name)])  # type: ignore[arg-type]
        return names, [getattr(node, name) for name in names]


@functools.lru_cache(maxsize=1024)
def _field_names(kind: Any) -> list[str]:
    return [field.name for field in dataclasses.fields(kind)]


@dataclasses.dataclass(frozen=True)
class Foreign(Node):
    """A class that a plugin takes apart. Children that come in a dict go back in a dict."""

    flatten: Flatten
    unflatten: Unflatten

    def _parts(self, node: Tree) -> tuple[Any, Any]:
        parts = self.flatten(node)
        is_pair = isinstance(parts, tuple) and len(parts) == 2
        if not is_pair or not isinstance(parts[0], Iterable) or hasattr(parts[0], "shape"):
            raise InputError(
                f"the flatten function of {type(node).__name__} must return (children, static).",
                "Return the children in a tuple, list or dict, as in ((node.w, node.b), None).",
            )
        return parts

    def entries(self, node: Tree) -> tuple[Keys, Iterable[Tree]]:
        children = self._parts(node)[0]
        if isinstance(children, Mapping):
            return tuple(children), children.values()
        return (), tuple(children)

    def rest(self, node: Tree) -> tuple[Any, dict[str, Any]]:
        children, static = self._parts(node)
        form = dict if isinstance(children, Mapping) else list if type(children) is list else tuple
        return (form, static), {}

    def make(self, kind: Any, keys: Keys, values: list[Tree], static: Any) -> Tree:
        form, own = static
        return self.unflatten(own, form(zip(keys, values, strict=True) if form is dict else values))


class Registered(Foreign):
    """A class that the user takes apart, with functions that may leave an attribute out."""

    def rest(self, node: Tree) -> tuple[Any, dict[str, Any]]:
        static, attributes = super().rest(node)[0], attributes_of(node)
        keys, values = self.entries(node)
        if not attributes:
            return static, {}
        remade = self.make(type(node), keys, list(values), static)
        return static, _differing(attributes, attributes_of(remade))


def _differing(attributes: dict[str, Any], remade: dict[str, Any]) -> dict[str, Any]:
    return {k: v for k, v in attributes.items() if k not in remade or not are_alike(v, remade[k])}


COLLECTION, DATACLASS, _RECORD = Collection(), Dataclass(), Record()
_registered: dict[type, Node] = {}
_final_answers: dict[type, bool] = {}  # whether a class is a node, where no plugin has a say


def _no_plugins(kind: type) -> Node | None:
    return None


# The registry is a layer above this one, and puts its own function here.
ask_plugins: Callable[[type], Node | None] = _no_plugins


@functools.lru_cache(maxsize=1024)
def _without_plugins(kind: type) -> tuple[Node | None, bool]:
    """The node for a class, and whether that is final. Plugins can come and go."""
    if kind in _registered:
        return _registered[kind], True
    is_final = str(kind.__module__).partition(".")[0] in ("builtins", "numpy", "minigrad")
    node: Node | None = DATACLASS if dataclasses.is_dataclass(kind) else None
    # One of SciPy's sparse formats is a dict, but its entries are those of a matrix.
    if issubclass(kind, (tuple, list, dict)) and not hasattr(kind, "toarray"):
        node = COLLECTION
    if is_final:
        _final_answers[kind] = node is not None
    return node, is_final


def node_of(value: object) -> Node | None:
    """The way to take `value` apart, or `None` for a leaf."""
    node, is_final = _without_plugins(type(value))  # type: ignore[arg-type]
    return node if is_final else ask_plugins(type(value)) or node


def is_container(value: object) -> bool:
    answer = _final_answers.get(type(value))
    return node_of(value) is not None if answer is None else answer


def may_hold_arrays(value: object) -> bool:
    """Whether `value` is a container, other than a shape or the index of `a[i, 1:]`."""
    if type(value) is tuple:
        return not _INDEX_PARTS.issuperset(map(type, value))
    answer = _final_answers.get(type(value))
    return node_of(value) is not None if answer is None else answer


def register(cls: C, flatten: Flatten | None = None, unflatten: Unflatten | None = None) -> C:
    """Make the instances of a class nodes of a tree, and return the class.

    As a decorator, it makes every attribute a child. Otherwise `flatten(node)` returns
    `(children, static)`, and `unflatten(static, children)` returns a node. A subclass has to be
    registered itself.

    >>> @mg.tree.register
    ... class Line:
    ...     def __init__(self, slope):
    ...         self.slope = slope
    >>> print(mg.grad(lambda line: line.slope**2)(Line(3.0)).slope)
    6.0
    """
    _check_class(cls)
    if callable(flatten) and callable(unflatten):
        node: Node = Registered(flatten, unflatten)
    elif flatten is not None or unflatten is not None:
        raise InputError(
            "mg.tree.register takes two functions, or none.",
            "Pass flatten(node) -> (children, static) and unflatten(static, children) -> node.",
        )
    elif issubclass(cls, (tuple, list, dict)):
        node = COLLECTION
    else:
        node = _RECORD
        if not (inspect.isabstract(cls) or _can_be_blank(cls)):
            raise InputError(
                f"a {cls.__name__} cannot be made from its attributes alone.",
                "Say how to make one, with mg.tree.register(cls, flatten, unflatten).",
            )
    _registered[cls], _final_answers[cls] = node, True
    _without_plugins.cache_clear()
    return cls


def register_private(cls: type, flatten: Flatten, unflatten: Unflatten) -> None:
    """Make one of minigrad's own classes a node. No plugin is asked about those."""
    _registered[cls] = Foreign(flatten, unflatten)


def _can_be_blank(cls: type) -> bool:
    try:
        _blank(cls)
    except TypeError:  # it has state of its own in C
        return False
    return True


def _check_class(cls: object) -> None:
    if not isinstance(cls, type):
        raise InputError(
            f"mg.tree.register takes a class, not a {type(cls).__name__}.",
            "Pass type(x), or write @mg.tree.register above the class.",
        )
    if cls in (np.ndarray, object) or issubclass(cls, np.generic) or cls in _BUILT_IN:
        raise InputError(
            f"the meaning of {cls.__name__} in a tree cannot be changed.",
            "Register a class of your own that holds the value.",
        )
