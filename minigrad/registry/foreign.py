"""Lets `minigrad.tree`, a layer beneath the registry, ask the plugins about a class."""

from minigrad.registry.plugins import current_snapshot
from minigrad.tree import nodes


def foreign_node(kind: type) -> nodes.Node | None:
    return current_snapshot().tree_node(kind)


nodes.ask_plugins = foreign_node
