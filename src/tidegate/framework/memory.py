"""What a user's class remembers between activations: the attributes that have type hints."""

import ast
import dataclasses
import inspect
import json
import sys
from collections import defaultdict
from copy import deepcopy
from functools import cached_property
from typing import Any, ClassVar, Final, get_origin

from tidegate.diagnostics import Diagnostic, Mistakes, Span, UserCodeError, mistake
from tidegate.framework import attributes
from tidegate.framework.bases import Component
from tidegate.framework.codecs import Codec, UnfitError, codec_for
from tidegate.framework.failures import MisfitError
from tidegate.framework.users_class import Definition, UsersClass

_NOW = "now"
_UNSAVED = "for what can be made again, such as a model, use functools.cached_property"


class Memory:
    def __init__(self, written: UsersClass) -> None:
        """Raise a mistake for each attribute that could not be saved."""
        self._written, self._kind = written, written.kind
        self._codecs: dict[str, Codec] = {}
        self._places: dict[str, Span] = {}
        mistakes = Mistakes()
        for definition in written.definitions:
            for name, statement in attributes.hinted(definition):
                with mistakes.gathered(definition.place(statement)):
                    self._declare(name, definition, statement)
        members = inspect.getmembers_static(self._kind)
        cached = {name for name, member in members if isinstance(member, cached_property)}
        self._allowed = {*self._codecs, *cached, _NOW}
        settable = {name for name, member in members if isinstance(member, property)}
        for definition in written.definitions:
            for name, node in attributes.changed(definition):
                if name not in {*self._allowed, *self._places, *settable}:
                    self._places[name] = definition.place(node)
                    mistakes.add(_unhinted(name, self._places[name]))
            for name, change in attributes.changed_outside(definition):
                mistakes.add(_outside(name, definition.place(change)))
        mistakes.raise_any()

    def new_instance(self) -> Component:
        instance = self._kind.__new__(self._kind)
        for name in self._codecs:
            default = getattr(self._kind, name, self)
            if default is not self and not inspect.ismemberdescriptor(default):
                object.__setattr__(instance, name, deepcopy(default))
        self._kind.__init__(instance)
        self.require_all_declared(instance)
        return instance

    def require_all_declared(self, instance: Component) -> None:
        if not vars(instance).keys() <= self._allowed:
            name = min(vars(instance).keys() - self._allowed)
            raise MisfitError(f"set `self.{name}`, which has no type hint, so it cannot be saved")

    def saved(self, instance: Component) -> str:
        state = {}
        for name, codec in self._codecs.items():
            try:
                if hasattr(instance, name):
                    state[name] = codec.dump(_without_factory(getattr(instance, name)))
            except UnfitError as error:
                message = f"`{self._written.base.component}` cannot save `{name}`: {error}"
                hint = "make the hint say what it holds"
                unfit = Diagnostic("unsaved-state", message, self._places[name], hint)
                raise UserCodeError([unfit]) from None
        return json.dumps(state)

    def restore(self, instance: Component, saved: str) -> None:
        state = json.loads(saved)
        for name, codec in self._codecs.items():
            fresh = getattr(instance, name, None)
            if name not in state:
                vars(instance).pop(name, None)
                continue
            value = codec.load(state[name])
            if isinstance(fresh, defaultdict) and isinstance(value, defaultdict):
                value.default_factory = value.default_factory or fresh.default_factory
            object.__setattr__(instance, name, value)

    def _declare(self, name: str, definition: Definition, statement: ast.AnnAssign) -> None:
        if name in self._places:
            return
        self._places[name] = definition.place(statement)
        if name == _NOW:
            raise mistake("unsaved-state", "`now` is the activation's time", hint="rename it")
        hint = _evaluated(statement.annotation, definition)
        if (get_origin(hint) or hint) in (ClassVar, Final) or hint is dataclasses.KW_ONLY:
            if isinstance(statement.target, ast.Name):
                del self._places[name]
                return
            raise mistake("unsaved-state", f"`{name}` is a constant", hint="set it in the class")
        try:
            self._codecs[name] = codec_for(hint)
        except UnfitError as error:
            advice = f"use plain values, collections, enums and dataclasses; {_UNSAVED}"
            raise mistake(
                "unsaved-state", f"`{name}` cannot be saved: {error}", hint=advice
            ) from None


def _without_factory(value: Any) -> Any:
    """An attribute's own factory may be any function, since a new instance makes it again."""
    if isinstance(value, defaultdict) and not isinstance(value.default_factory, type):
        return defaultdict(None, value)
    return value


def _evaluated(hint: ast.expr, definition: Definition) -> Any:
    text = hint.value if isinstance(hint, ast.Constant) else ast.unparse(hint)
    module = sys.modules[definition.kind.__module__]
    try:
        return eval(str(text), vars(module), _inner_classes(definition.kind))
    except Exception as error:
        advice = "define or import each type at the top of the file"
        raise mistake(
            "python-type", f"the type hint cannot be read: {error}", hint=advice
        ) from None


def _inner_classes(kind: type) -> dict[str, type]:
    return {name: value for name, value in vars(kind).items() if isinstance(value, type)}


def _unhinted(name: str, place: Span) -> Diagnostic:
    message = f"`{name}` has no type hint, so it would be lost at a restart"
    hint = f"give it one, as in `self.{name}: int = 0`; {_UNSAVED}"
    return Diagnostic("unsaved-state", message, place, hint)


def _outside(name: str, place: Span) -> Diagnostic:
    message = f"`{name}` is not the instance's, so a change to it would be lost at a restart"
    hint = f"keep it in an attribute of `self` that has a type hint; {_UNSAVED}"
    return Diagnostic("unsaved-state", message, place, hint)
