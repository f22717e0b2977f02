"""`jit(f)` gives what `f` gives, whatever state `f` reads or changes.

Most tests tell one story twice, with `jit` and without, and compare what each telling saw.
"""

import argparse
import collections
import contextvars
import dataclasses
import functools
import gc
import importlib
import itertools
import json
import logging
import operator
import queue
import random
import sys
import threading
import types
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pint
import pytest
import scipy.interpolate
import scipy.sparse
import scipy.stats
from numpy.testing import assert_allclose, assert_array_equal
from recordings import Runs, counted

import minigrad as mg
from minigrad.reach import fingerprints, walk

X = np.array([0.5, -1.0, 2.0])
RATE = 1.0
MEMORY = []  # keeps alive what the tests refer to in other ways


def eager(f, **options):
    return f


def assert_alike(got, want):
    assert mg.tree.flatten(got)[1] == mg.tree.flatten(want)[1]
    for a, b in zip(mg.tree.leaves(got), mg.tree.leaves(want), strict=True):
        assert type(a) is type(b)
        if np.asarray(a).dtype.kind == "f":
            assert_allclose(a, b, rtol=1e-12)
        else:
            assert_array_equal(a, b)


def told_twice(story, warning=None):
    """Without `warning`, the suite's filter makes any fall back to eager an error."""
    if warning is None:
        return assert_alike(story(mg.jit), story(eager))
    with pytest.warns(mg.JitWarning, match=warning) as caught:
        got = story(mg.jit)
    assert len(caught) == 1
    assert_alike(got, story(eager))


class Plain:
    def __init__(self, **attributes):
        for name, value in attributes.items():
            setattr(self, name, value)


class Slotted:
    __slots__ = ("k",)


@dataclasses.dataclass
class Field:
    k: object


def slotted():
    holder = Slotted()
    holder.k = 2.0
    return holder


def set_k(holder):
    holder.k = 3.0


def set_item(key):
    return lambda holder: operator.setitem(holder, key, 3.0)


def scale_data(matrix):
    matrix.data *= 2


def refit(spline):
    spline.c *= 2


def set_cell(frame):
    frame.loc[1, "a"] = 7.0


def with_class_attribute():
    class Base:
        k = 2.0

    class Derived(Base):
        pass

    return Derived()


def with_property():
    class Lazy:
        def __init__(self):
            self._hidden = 2.0

        k = property(lambda self: self._hidden)

    return Lazy()


def thread_local():
    holder = threading.local()
    holder.k = 2.0
    return holder


def weak_reference():
    MEMORY.append(Plain(k=2.0))
    return [weakref.ref(MEMORY[-1])]


def users_module():
    module = types.ModuleType("settings_of_a_user")
    module.k = 2.0
    return module


GET_K = operator.attrgetter("k")
HOLDERS = {
    "attribute": (lambda: Plain(k=2.0), lambda h: h.k, set_k),
    "slot": (slotted, lambda h: h.k, set_k),
    "field": (lambda: Field(2.0), lambda h: h.k, set_k),
    "nested": (
        lambda: Plain(a=[{"b": Plain(k=2.0)}]),
        lambda h: h.a[0]["b"].k,
        lambda h: set_k(h.a[0]["b"]),
    ),
    "getattr": (lambda: Plain(k=2.0), lambda h: getattr(h, chr(107)), set_k),
    "vars": (lambda: Plain(k=2.0), lambda h: sum(vars(h).values()), set_k),
    "attrgetter": (lambda: Plain(k=2.0), lambda h: GET_K(h), set_k),
    "new attribute": (Plain, lambda h: 3.0 if hasattr(h, "k") else 2.0, set_k),
    "hidden class attribute": (with_class_attribute, lambda h: h.k, set_k),
    "base class": (with_class_attribute, lambda h: h.k, lambda h: set_k(type(h).__base__)),
    "middle class": (with_class_attribute, lambda h: h.k, lambda h: set_k(type(h))),
    "property": (with_property, lambda h: h.k, lambda h: setattr(h, "_hidden", 3.0)),
    "module": (users_module, lambda h: h.k, set_k),
    "namespace": (lambda: types.SimpleNamespace(k=2.0), lambda h: h.k, set_k),
    "options": (lambda: argparse.Namespace(k=2.0), lambda h: h.k, set_k),
    "dict": (lambda: {"k": 2.0}, lambda h: h["k"], set_item("k")),
    "new key": (dict, lambda h: h.get("k", 2.0), set_item("k")),
    "list": (lambda: [2.0], lambda h: h[0], set_item(0)),
    "long list": (lambda: [2.0] * 100, lambda h: h[57], set_item(57)),
    "long dict": (lambda: dict.fromkeys(range(100), 2.0), lambda h: h[57], set_item(57)),
    "deque": (lambda: collections.deque([2.0], 1), lambda h: h[0], lambda h: h.append(3.0)),
    "chain": (lambda: collections.ChainMap({"k": 2.0}), lambda h: h["k"], set_item("k")),
    "array": (lambda: np.full(30_000, 2.0), lambda h: h[12_345], set_item(12_345)),
    "large array": (lambda: np.ones((500, 500)), np.sum, set_item(np.s_[:, 7:20])),
    "strided array": (lambda: np.ones((500, 900))[:, ::2], np.sum, set_item(-1)),
    "objects": (lambda: np.array([2.0, None]), lambda h: h[0], set_item(0)),
    "mask": (
        lambda: np.ma.array([1.0, 2], mask=[0, 0]),
        lambda h: h.sum(),
        lambda h: h.mask.put(1, True),
    ),
    "sparse": (lambda: scipy.sparse.csr_array(np.eye(2)), lambda h: h.sum(), scale_data),
    "spline": (
        lambda: scipy.interpolate.CubicSpline([0, 1, 2], [0, 1, 4]),
        lambda h: h(0.5),
        refit,
    ),
    "table": (
        lambda: pd.DataFrame({"a": [1.0, 2], "b": ["u", "v"]}),
        lambda h: h["a"].sum(),
        set_cell,
    ),
    "thread-local": (thread_local, lambda h: h.k, set_k),
    "context variable": (
        lambda: contextvars.ContextVar("k"),
        lambda h: h.get(2.0),
        lambda h: h.set(3.0),
    ),
    "weak reference": (weak_reference, lambda h: h[0]().k, lambda h: set_k(h[0]())),
    "set": (lambda: {1}, len, lambda h: h.add(2)),
}


def by_pattern(k):
    match k:
        case float():
            return k
    return 0.0


class TestStateThatIsRead:
    @pytest.mark.parametrize("way", ["closure", "default", "partial", "method", "callable"])
    @pytest.mark.parametrize("kind", HOLDERS)
    def test_a_change_is_seen_and_costs_one_recording(self, kind, way):
        make, read, change = HOLDERS[kind]
        holder, runs = make(), Runs()

        def scaled(holder, x):
            runs.note.write(".")
            return read(holder) * x

        class Model:
            def __init__(self):
                self.holder = holder

            def __call__(self, x):
                return scaled(self.holder, x)

        function = {
            "closure": lambda x: scaled(holder, x),
            "default": lambda x, holder=holder: scaled(holder, x),
            "partial": functools.partial(scaled, holder),
            "method": Model().__call__,
            "callable": Model(),
        }[way]
        f = mg.jit(mg.grad(function))
        before = read(holder)
        assert [f(1.0), f(2.0), len(runs)] == [before, before, 1]
        change(holder)
        assert read(holder) != before
        assert [f(1.0), f(2.0), len(runs)] == [read(holder), read(holder), 2]

    def test_a_global_of_a_callee_under_a_decorator(self, monkeypatch):
        rate = np.vectorize(lambda: RATE, otypes=[float])
        f = mg.jit(lambda x: x * rate())
        assert f(2.0) == 2
        monkeypatch.setitem(globals(), "RATE", 4.0)
        assert f(2.0) == 8

    def test_a_module_that_the_function_imports(self, tmp_path, monkeypatch):
        (tmp_path / "knobs_of_a_user.py").write_text("GAIN = 2.0\n")
        monkeypatch.syspath_prepend(tmp_path)

        @mg.jit
        def f(x):
            from knobs_of_a_user import GAIN

            return GAIN * x

        assert [f(1.0), f(1.0)] == [2, 2]
        sys.modules["knobs_of_a_user"].GAIN = 5.0
        assert f(1.0) == 5
        del sys.modules["knobs_of_a_user"]

    def test_an_installed_function_guards_its_own_package(self, tmp_path, monkeypatch):
        (folder := tmp_path / "site-packages").mkdir()
        (folder / "installed_model.py").write_text("K = 2.0\ndef f(x):\n    return K * x\n")
        monkeypatch.syspath_prepend(folder)
        module = importlib.import_module("installed_model")
        f = mg.jit(mg.grad(module.f))
        assert f(1.0) == 2
        module.K = 3.0
        assert f(1.0) == 3
        del sys.modules["installed_model"]

    def test_a_replaced_method(self):
        class Model:
            def gain(self):
                return 2.0

        f = mg.jit(lambda x, model: model.gain() * x)
        assert f(1.0, model := Model()) == 2
        Model.gain = lambda self: 3.0
        assert f(1.0, model) == 3

    def test_a_method_of_a_dataclass_argument_reaches_globals(self, monkeypatch):
        @dataclasses.dataclass
        class Model:
            w: float

            def predict(self):
                return RATE * self.w

        f = mg.jit(lambda model: model.predict())
        assert f(Model(2.0)) == 2
        monkeypatch.setitem(globals(), "RATE", 4.0)
        assert f(Model(2.0)) == 8

    def test_an_attribute_that_is_no_field_is_data(self):
        @dataclasses.dataclass
        class Batch:
            y: np.ndarray

            def __post_init__(self):
                self.total = self.y.sum()

        f, runs = counted(lambda batch: (batch.total, Batch(2 * batch.y)))
        for y in (X, 3 * X):
            total, doubled = f(Batch(y))
            assert (total, doubled.total) == (y.sum(), 2 * y.sum())
        assert len(runs) == 1

    def test_equal_static_arguments_are_told_apart_by_their_contents(self):
        @dataclasses.dataclass(frozen=True)
        class Gain:
            k: object

        f = mg.jit(lambda x, gain: x * gain.k, static_argnums=1)
        assert [f(np.int8([1]), Gain(k)).dtype for k in (2, 2.0, 2)] == ["i1", "f8", "i1"]

    def test_objects_are_told_apart_by_identity(self):
        fast, slow = Plain(), Plain()
        f = mg.jit(lambda x, mode: x if mode is fast else -x)
        assert [f(1.0, mode) for mode in (slow, fast, slow)] == [-1, 1, -1]

    def test_a_flag_selects_among_programs(self):
        model = Plain(training=True)
        f, runs = counted(lambda x: 2 * x if model.training else x)
        for model.training in (True, False) * 40:
            assert f(1.0) == 1 + model.training
        assert len(runs) == 2

    def test_what_no_code_names_costs_nothing(self):
        class Model:
            def __init__(self):
                self.k, self.history = 2.0, []

            def loss(self, x):
                logging.getLogger(__name__).debug("loss")
                return self.k * x * scipy.stats.norm.pdf(0)

            def fit(self):
                step = mg.jit(mg.grad(self.loss))
                for _ in range(50):
                    self.history.append(step(1.0))

        Model().fit()
        assert_allclose(Model().loss(1.0), 2 / np.sqrt(2 * np.pi))

    def test_state_that_keeps_changing_is_named(self):
        def story(jit):
            settings = {}
            f = jit(lambda x: settings["rate"] * x)
            return [f(1.0) for settings["rate"] in np.linspace(0, 1, 50)]

        told_twice(story, r"`settings\['rate'\]`")

    def test_a_list_that_keeps_growing_is_named(self):
        def story(jit):
            model, f = Plain(losses=[1.0]), jit(lambda model: model.losses[-1] / 2)
            for _ in range(40):
                model.losses.append(f(model))
            return model.losses

        told_twice(story, r"`Plain\.losses`")

    @pytest.mark.parametrize(
        "read",
        [
            lambda k: k if isinstance(k, float) else 0.0,
            lambda k: 0.0 if hasattr(k, "shape") else k,
            by_pattern,
            lambda k: float(json.dumps(k)),
            lambda k: (scipy.sparse.eye_array(2) * k).sum(),
            lambda k: np.linalg.inv(np.array([[k, 1], [0, 2]]))[0, 0],
        ],
    )
    def test_code_that_needs_a_real_float_gets_one(self, read):
        def story(jit):
            model, rng = Plain(k=1.0), np.random.default_rng(0)
            f = jit(lambda x, model, rng: x * rng.random() * read(model.k))
            return [f(X, model, rng) for model.k in (1.0, 2.0, 3.0, 2.0)]

        told_twice(story)

    def test_a_number_that_the_caller_counts_is_data(self):
        @dataclasses.dataclass
        class Trainer:
            epoch: int = 0

            def scaled(self, x):
                return 2 * x

        trainer, model = Trainer(), Plain(epoch=0)
        f, g = mg.jit(trainer.scaled), mg.jit(lambda model: 0.5**model.epoch)
        for trainer.epoch in range(50):
            model.epoch = trainer.epoch
            assert (f(1.0), g(model)) == (2, 0.5**model.epoch)

    @pytest.mark.parametrize(
        "function",
        [
            lambda x, table: x * table[f"{x:.1f}"],
            lambda x, table: x * table[str(np.float64(1) * x)],
            lambda x, table: f"loss {np.sin(x):.2f}",
        ],
    )
    def test_the_text_of_a_number_is_not_frozen(self, function):
        def story(jit):
            f = jit(function)
            return [f(x, {"1.0": 10.0, "2.0": 20.0}) for x in (1.0, 2.0)]

        told_twice(story, "text of a number")

    def test_pure_skips_the_guards(self):
        model = Plain(k=2.0)
        f = mg.jit(lambda x: model.k * x, pure=True)
        f(1.0)
        model.k = 3.0
        assert f(1.0) == 2

    def test_too_much_to_guard(self, monkeypatch):
        monkeypatch.setattr(walk, "MOST_LINKS", 20)
        rows = [[1.0] for _ in range(30)]
        with pytest.warns(mg.JitWarning, match="pure=True"):
            assert mg.jit(lambda x: x * len(rows))(1.0) == 30
        assert mg.jit(lambda x: x * len(rows), pure=True)(1.0) == 30

    def test_the_spread_meets_every_column(self):
        for columns in (2, 3, 8, 10, 50, 64):
            assert len(set(fingerprints._spread(100_000 * columns) % columns)) >= 0.95 * columns


class TestStateThatIsChanged:
    def test_a_cache_costs_one_more_recording(self):
        cache = {}

        def function(x):
            if "grid" not in cache:
                cache["grid"] = np.arange(3.0)
            return cache["grid"] * x

        f, runs = counted(function)
        for x in (X, 2 * X, 3 * X, X):
            assert_array_equal(f(x), np.arange(3) * x)
        assert len(runs) == 2

    def test_a_saved_activation_costs_one_more_recording(self):
        def loss(w, model):
            model.hidden = [np.tanh(w)]
            return np.sum(model.hidden[0])

        (f, runs), model = counted(mg.grad(loss)), Plain()
        for k in range(6):
            assert_allclose(f(k * X, model), 1 / np.cosh(k * X) ** 2)
        assert len(runs) == 2

    def test_a_counter_is_named(self):
        def story(jit):
            steps = 0

            def f(x):
                nonlocal steps
                steps += 1
                return x / steps

            f = jit(f)
            return [f(X) for _ in range(8)], steps

        told_twice(story, "`steps`")

    def test_a_counter_in_an_object_is_named_and_the_advice_works(self):
        class Clock:
            def __init__(self):
                self.ticks = 0

            def tick(self, x):
                self.ticks += 1
                return x * self.ticks

        def story(jit):
            clock, tick = Clock(), jit(Clock.tick)
            return [tick(clock, X) for _ in range(8)], clock.ticks

        told_twice(story, r"`Clock\.ticks`.*mg\.tree\.register")
        mg.tree.register(Clock)
        told_twice(story)
        tick = mg.jit(Clock().tick)
        assert [tick(1.0) for _ in range(50)] == list(range(1, 51))

    def test_a_change_is_made_again_after_a_reset(self):
        def story(jit):
            flags, seen = {"used": False}, []
            f = jit(lambda x: flags.update(used=True) or x)
            for flags["used"] in (False, True, True, False):
                f(X)
                seen.append(flags["used"])
            return seen

        told_twice(story)

    def test_a_log_gets_plain_values(self):
        def story(jit):
            log = []
            f = jit(lambda x: log.append((x.sum(), [np.zeros_like(x) + x])))
            for k in range(8):
                f(k * X)
            return log

        told_twice(story, "`log`")

    def test_a_store_that_happens_to_change_nothing_is_not_dropped(self):
        def story(jit):
            model = Plain(w=np.ones(3))
            f = jit(lambda model, x: setattr(model, "w", model.w + x))
            for k in (0, 0, 1, 2):
                f(model, k * X)
            return model.w

        told_twice(story)

    def test_a_container_that_is_replaced_beside_a_hook(self):
        def story(jit):
            state, seen = Plain(pair=([1.0], 0)), []

            def f(x):
                state.pair = ([state.pair[0][0] + 1], 0)
                return state.pair[0][0] * mg.hook(seen.append, x)

            f = jit(mg.grad(f))
            return [f(1.0) for _ in range(6)], seen

        told_twice(story, "state.pair")

    def test_a_hook_may_keep_a_log(self):
        class Monitor:
            def __init__(self):
                self.norms = []

            def note(self, g):
                self.norms.append(abs(g))

        monitor, seen = Monitor(), []

        def function(x):
            return mg.hook(monitor.note, mg.hook(lambda g: seen.append(g), x)) ** 2

        f, runs = counted(mg.grad(function))
        assert [f(-k) for k in (1.0, 2.0, 3.0)] == seen == [-2, -4, -6]
        assert (monitor.norms, len(runs)) == ([2, 4, 6], 1)

    def test_what_a_hook_stores_may_steer_the_function(self):
        def story(jit):
            last = [1.0]
            f = jit(mg.grad(lambda x: last[0] * mg.hook(lambda g: last.__setitem__(0, g + 1), x)))
            return [f(1.0) for _ in range(8)]

        told_twice(story, "`last")

    def test_a_hook_that_writes_into_an_argument(self):
        def function(x, report):
            return mg.hook(lambda g: report.update(last=g), x) ** 2

        def story(jit):
            f, report = jit(mg.grad(function)), {}
            return [(f(x, report), report["last"]) for x in (1.0, 2.0, 3.0, 4.0)]

        told_twice(story, "closes over a container")

    def test_a_hook_that_writes_an_attribute_which_the_function_reads(self):
        def function(x, model):
            def note(g):
                model.last = g + 1

            return model.last * mg.hook(note, x)

        def story(jit):
            f, model = jit(mg.grad(function)), Plain(last=np.float64(1))
            return [f(1.0, model) for _ in range(6)]

        told_twice(story, "`Plain.last`")

    def test_a_rule_reads_state_and_may_count_its_calls(self):
        rules, options, calls = mg.RuleSet(), Plain(slope=2.0), []
        rules.scalar_rule(np.rint, lambda y, x: calls.append(None) or options.slope)
        f = mg.jit(mg.grad(np.rint))
        with mg.using(rules):
            assert [f(0.3) for options.slope in (2.0, 2.0, 5.0, 5.0)] == [2, 2, 5, 5]
        assert len(calls) == 2

    def test_what_a_primitive_saves_for_its_rule_is_not_frozen(self):
        rules, saved = mg.RuleSet(), {"mask": None}

        @mg.primitive
        def relu(x):
            saved["mask"] = x > 0
            return np.maximum(x, 0)

        @rules.rrule(relu)
        def relu_rrule(x):
            y, mask = relu(x), saved["mask"]
            return y, lambda dy: (dy * mask,)

        def story(jit):
            f = jit(mg.grad(lambda x: np.sum(relu(x))))
            return [f(sign * X) for sign in (1, -1, -1, 1)]

        with mg.using(rules):
            story(eager)  # so that the first mask saved under jit equals the one before
            told_twice(story, "shares `saved")

    def test_an_object_that_the_function_makes(self):
        def story(jit):
            f = jit(lambda x: Plain(y=2 * x))
            return [f(x).y for x in (X, 2 * X)]

        told_twice(story, "makes a Plain")


class Dense:
    def __init__(self, rng, inputs, outputs):
        self.w, self.b = rng.normal(size=(inputs, outputs)), 0.0


class Network:
    """As anyone would write it: it is not registered, and it updates itself."""

    def __init__(self, seed, in_place):
        self.rng = np.random.default_rng(seed)
        self.layers = [Dense(self.rng, 3, 4), Dense(self.rng, 4, 1)]
        self.training, self.rate, self.in_place = True, 0.1, in_place
        self.losses, self.last_loss, self.runs = [], None, Runs()

    def loss(self, weights, x):
        for w, b in weights:
            x = np.tanh(x @ w + b)
            if self.training:
                x = x * (self.rng.random(x.shape) > 0.2) / 0.8
        return np.mean((x - 0.5) ** 2)

    def step(self, x):
        self.runs.note.write(".")
        weights = [(layer.w, layer.b) for layer in self.layers]
        self.last_loss, gradients = mg.value_and_grad(self.loss)(weights, x)
        for layer, (dw, db) in zip(self.layers, gradients, strict=True):
            if self.in_place:
                layer.w -= self.rate * dw
            else:
                layer.w = layer.w - self.rate * dw
            layer.b -= self.rate * db
        return self.last_loss


BATCHES = np.random.default_rng(1).normal(size=(60, 5, 3))


class TestTraining:
    @pytest.mark.parametrize("in_place", [False, True])
    @pytest.mark.parametrize("way", ["bound", "argument", "static", "registered"])
    def test_an_ordinary_class_trains_and_stays_compiled(self, way, in_place):
        class Model(Network):
            pass

        if way == "registered":
            mg.tree.register(Model)
        recordings = []

        def story(jit):
            model = Model(0, in_place)
            first = model.layers[0].w
            step = {
                "bound": jit(model.step),
                "static": functools.partial(jit(Model.step, static_argnums=0), model),
            }.get(way, functools.partial(jit(Model.step), model))
            losses = []
            for i, x in enumerate(BATCHES):
                model.training, model.rate = i % 10 != 9, 0.1 / (1 + i)
                losses.append(step(x))
                if way != "registered":  # there it is a child, so its length is part of the shape
                    model.losses.append(losses[-1])
            recordings.append(len(model.runs))
            weights = [(layer.w, layer.b) for layer in model.layers]
            return losses, weights, first, model.last_loss, model.rng.random()

        told_twice(story)
        assert recordings[0] <= 6

    def test_weights_that_the_caller_updates_stay_compiled(self):
        model = Plain(w=np.ones(3))
        f, runs = counted(mg.grad(lambda x, model: np.sum(model.w * x)))
        for _ in range(50):
            assert_array_equal(f(X, model), model.w)
            model.w -= 0.25
        assert len(runs) == 2

    @pytest.mark.parametrize("in_place", [False, True])
    def test_an_optimiser_that_shares_the_models_parameters(self, in_place):
        def step(model, optimiser):
            for i, w in enumerate(optimiser.weights):
                if in_place:
                    w *= 0.9
                else:
                    optimiser.weights[i] = 0.9 * w
            return model.weights[0] + model.weights[1]

        def story(jit):
            model = Plain(weights=[X.copy(), X + 1])
            optimiser, f = Plain(weights=model.weights), jit(step)
            return [f(model, optimiser) for _ in range(50)], model.weights is optimiser.weights

        told_twice(story)

    def test_parameters_that_are_replaced_as_a_whole(self):
        def step(model):
            model.parameters = Field((model.parameters.k[0] * 0.5,))

        def story(jit):
            model, f, history = Plain(parameters=Field((X.copy(),))), jit(step), []
            for _ in range(50):
                history.append(model.parameters)
                f(model)
            return history

        told_twice(story)

    def test_an_attribute_that_is_captured_too_stays_where_it_is(self):
        def story(jit):
            w = X.copy()
            model, f = Plain(w=w), jit(lambda model: model.w.__imul__(2) + w)
            return [f(model) for _ in range(8)]

        told_twice(story, "keeps missing")

    def test_an_exception_leaves_the_object_as_it_would(self):
        def step(model, a):
            model.w = model.w + 1
            return np.linalg.inv(a)

        model, f = Plain(w=X.copy()), mg.jit(step)
        for _ in range(3):
            f(model, np.eye(2))
            with pytest.raises(np.linalg.LinAlgError):
                f(model, np.zeros((2, 2)))
        assert_array_equal(model.w, X + 6, strict=True)

    def test_asking_for_the_source_trains_nothing(self):
        model = Network(0, in_place=True)
        step = mg.jit(model.step)
        for x in BATCHES[:5]:
            step(x)
        before = model.layers[0].w.copy(), model.rng.bit_generator.state
        assert "def compiled_step" in step.source(BATCHES[0])
        assert "def compiled_step" in step.source(BATCHES[0][:2])
        np.testing.assert_equal((model.layers[0].w, model.rng.bit_generator.state), before)

    def test_a_compiled_method_does_not_keep_its_instance_alive(self):
        class Model(Network):
            step = mg.jit(Network.step)

        model = Model(0, in_place=False)
        model.layers[0].owner, model.activation = model, lambda: model.rate
        for x in BATCHES[:6]:
            model.step(x)
        references = [weakref.ref(model), weakref.ref(model.layers[0].w)]
        model = None
        gc.collect()
        assert [reference() for reference in references] == [None, None]

    def test_threads_share_a_model_whose_weights_have_changed(self):
        model, start = Plain(w=np.ones(3)), threading.Barrier(4)
        f = mg.jit(mg.grad(lambda x, model: np.sum(np.sin(x) * model.w[0] * model.w[1])))
        f(X, model)
        model.w = np.full(3, 2.0)

        def work(seed):
            start.wait()
            for size in range(3, 8):
                assert_allclose(f(np.full(size, 1.0 * seed), model), 4 * np.cos(seed))

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(work, range(4)))
        assert type(model.w) is np.ndarray


def swap(p):
    p["a"], p["b"] = p["b"], p["a"]


def rotate(p):
    p["n"].append(p["n"].pop(0) + p["b"])


def nested(p):
    p["f"].k = p["f"].k * p["b"]
    p["n"][1] += 1


EDITS = {
    "float": lambda p: p.__setitem__("b", p["b"] * 0.5),
    "array": lambda p: p["a"].__imul__(p["b"]),
    "new key": lambda p: p.update(c=p["a"] * 2),
    "moved key": lambda p: p.update(a=p.pop("a") + 1),
    "deleted key": lambda p: p.pop("b", None),
    "constant": lambda p: p.update(b="text"),
    "swap": swap,
    "rotate": rotate,
    "nested": nested,
    "shorter": lambda p: p["n"].__delitem__(slice(1, None)),
    "longer": lambda p: p["n"].extend([p["b"], {"z": p["a"] + 1}]),
}


class TestArguments:
    @pytest.mark.parametrize("edit", EDITS)
    def test_a_change_reaches_the_caller(self, edit):
        def story(jit):
            f, seen = jit(EDITS[edit]), []
            for k in (1.0, 2.0, 3.0):
                p = {"a": k * X, "b": k, "n": [k, 2], "f": Field(k * X)}
                inner = p["n"], p["f"]
                f(p)
                seen.append((p, list(p), inner))
            return seen

        told_twice(story)

    def test_a_keyword_argument_too(self):
        f, state = mg.jit(lambda *, state: state.update(t=state["t"] + 1)), {"t": 0}
        for _ in range(50):
            f(state=state)
        assert state == {"t": 50}

    def test_a_write_before_an_exception_stays(self):
        def f(a, b):
            a[0] += 1
            return np.linalg.inv(b)

        a = np.zeros(2)
        with pytest.raises(np.linalg.LinAlgError):
            mg.jit(f)(a, np.zeros((2, 2)))
        assert_array_equal(a, [1, 0])

    def test_a_container_that_is_reached_twice_is_refused_and_left_alone(self):
        f, p = mg.jit(lambda p, q: p.update(k=p["k"] + 1) or q["k"]), {"k": 1.0}
        assert f({"k": 1.0}, p) == 1
        with pytest.raises(mg.JitError, match="given twice"):
            f(p, p)
        with pytest.raises(mg.JitError, match="captures"):
            mg.jit(lambda q: q.update(k=q["k"] + 1) or p["k"])(p)
        assert p == {"k": 1.0}

    def test_an_array_that_is_also_captured_is_refused(self):
        w = np.ones(4)
        with pytest.raises(mg.JitError, match="captures"):
            mg.jit(lambda v: v.__imul__(2) + w[:2])(w[:2])

    def test_views_are_compared_only_with_their_neighbours(self, monkeypatch):
        comparisons, shares_memory = [], np.shares_memory
        monkeypatch.setattr(
            np, "shares_memory", lambda *a: comparisons.append(1) or shares_memory(*a)
        )
        f, block = (
            mg.jit(lambda rows: [row.__iadd__(1) for row in rows] and None),
            np.zeros((200, 4)),
        )
        f(list(block))
        f([*block[:-1, ::-1], block[-1]])
        assert (block == 2).all() and not comparisons
        f([block[:, 0], block[:, 1]])
        with pytest.raises(mg.JitError, match="shares memory"):
            f([block[:, 0], block[7]])

    def test_a_class_that_hides_its_children_is_refused(self):
        class Outer:
            def __init__(self, w):
                self.inner = Plain(w=w)

        mg.tree.register(Outer, lambda o: ((o.inner.w,), None), lambda _, w: Outer(*w))
        with pytest.raises(mg.JitError, match="cannot carry back"):
            mg.jit(lambda o: setattr(o.inner, "w", o.inner.w + 1))(Outer(X))


def filled_queue():
    batches = queue.Queue()
    for k in range(4):
        batches.put(k)
    return batches


def shuffled(x, rng):
    x = x + 0
    rng.shuffle(x)
    return x


DRAWS = [
    lambda x, rng: x * rng.normal() + rng.uniform(size=x.shape),
    lambda x, rng: rng.normal(x, 2.0),
    lambda x, rng: x[rng.permutation(len(x))] * x[rng.integers(3)],
    lambda x, rng: x[rng.choice(3, size=2, replace=False)],
    lambda x, rng: (rng.random(), x)[1],
    lambda x, rng: x * rng.random() if rng.random() < 0.5 else -x,
    lambda x, rng: x * {"a": 1, "b": 2}[str(rng.choice(["a", "b"]))],
    lambda x, rng: np.random.default_rng(rng).standard_normal(3, np.float32),
    lambda x, rng: mg.vmap(lambda v: v * rng.random())(x),
    lambda x, rng: mg.grad(lambda v: np.sum(v**2 * rng.binomial(1, 0.5, 3)))(x),
    shuffled,
]


class TestDraws:
    @pytest.mark.parametrize("bits", [np.random.PCG64, np.random.MT19937])
    @pytest.mark.parametrize("function", DRAWS)
    def test_an_argument_gives_its_own_stream(self, function, bits):
        def story(jit):
            f, seen = jit(function), []
            for seed in (0, 1):
                rng = np.random.Generator(bits(seed))
                seen += [[f(k * X, rng) for k in range(25)], rng.random()]
            return seen

        told_twice(story)

    def test_a_generator_may_be_returned(self):
        f, rng = mg.jit(lambda rng: (rng.random(), rng)), np.random.default_rng(0)
        assert all(f(rng)[1] is rng for _ in range(3))
        assert f(other := np.random.default_rng(1))[1] is other

    @pytest.mark.parametrize(
        ("function", "warning"),
        [
            (lambda x, rng: x + rng.spawn(1)[0].random(), "spawn"),
            (lambda x, rng: x + rng.bit_generator.random_raw() % 7, "bit_generator"),
            (lambda x, rng: x + rng.random(out=np.zeros(3)), "out="),
            (lambda x, rng: (i := np.arange(3), rng.shuffle(i), x[i])[2], "shuffle"),
            (lambda x, rng: x + scipy.stats.norm.rvs(random_state=rng, size=3), None),
            (lambda x, rng: mg.primitive(lambda v: v + rng.random(), inline=False)(x), "primitive"),
        ],
    )
    def test_other_uses_are_right(self, function, warning):
        def story(jit):
            f, rng = jit(function), np.random.default_rng(0)
            return [f(X, rng) for _ in range(5)]

        told_twice(story, warning)

    @pytest.mark.parametrize(
        ("make", "draw"),
        [
            (lambda: np.random.default_rng(0), lambda source: source.random()),
            (lambda: np.random.default_rng(0).random, lambda source: source()),
            (lambda: np.random.RandomState(0), lambda source: source.rand()),
            (lambda: random.Random(0), lambda source: source.random()),
            (lambda: np.random.seed(0), lambda _: np.random.rand()),  # noqa: NPY002
            (lambda: np.random.seed(0), lambda _: scipy.stats.norm.rvs()),  # noqa: NPY002
            (lambda: random.seed(0), lambda _: random.random()),
            (lambda: iter([1.0, 2, 3, 4]), next),
            (itertools.count, next),
            (filled_queue, lambda source: source.get()),
            (lambda: itertools.cycle([1.0, 2.0]), next),
            (lambda: (k * k for k in range(9)), next),
        ],
    )
    def test_any_other_source_runs_eagerly(self, make, draw):
        def story(jit):
            source = make()
            f = jit(lambda x: x + draw(source))
            return [f(X) for _ in range(4)]

        told_twice(story, "draws from")

    def test_a_generator_that_is_captured_and_passed(self):
        def story(jit, captured):
            rng = np.random.default_rng(0)
            f = jit(lambda x, given: x * given.random() + (rng.random() if captured else 0))
            return [f(X, rng) for _ in range(4)]

        told_twice(functools.partial(story, captured=False))
        told_twice(functools.partial(story, captured=True), "another name")

    @pytest.mark.parametrize(
        "function",
        [
            lambda x, seed=None: x + np.random.default_rng(seed).random(),
            lambda x: x + random.Random().random(),
            lambda x, seed=None: x + np.random.RandomState(seed).rand(),
        ],
    )
    def test_a_generator_with_no_seed_runs_eagerly(self, function):
        f = mg.jit(function)
        with pytest.warns(mg.JitWarning, match="no seed"):
            assert f(0.0) != f(0.0)

    @pytest.mark.parametrize("make", [np.random.default_rng, np.random.RandomState, random.Random])
    def test_a_generator_with_a_seed_stays_compiled(self, make):
        f, runs = counted(lambda x: x + make(3).random() + np.random.RandomState(4).rand())
        assert (f(0.0), len(runs)) == (f(0.0), 1)

    def test_a_primitive_may_draw_from_a_global_generator(self):
        noisy = mg.primitive(lambda x: x + random.random(), inline=False)

        def story(jit):
            random.seed(0)
            f = jit(lambda x: noisy(noisy(x)))
            return [f(X) for _ in range(3)]

        told_twice(story)

    @pytest.mark.parametrize("draws_itself", [False, True])
    def test_another_threads_draws_are_not_the_functions(self, draws_itself):
        with ThreadPoolExecutor(1) as server:

            def function(x):
                server.submit(random.random).result()
                return x + (random.uniform(1, 2) if draws_itself else 0)

            f, runs = counted(function)
            if draws_itself:
                with pytest.warns(mg.JitWarning, match="global generator of random"):
                    assert len({f(0.0) for _ in range(5)}) == 5
            else:
                assert ([f(0.0) for _ in range(5)], len(runs)) == ([0] * 5, 2)

    def test_a_seed_must_be_static_and_the_advice_works(self):
        def noisy(x, seed):
            return x + np.random.default_rng(seed).random()

        with pytest.raises(mg.JitError, match="static_argnums"):
            mg.jit(noisy)(0.0, 3)
        f = mg.jit(noisy, static_argnums=1)
        assert [f(0.0, seed) for seed in (3, 4, 3)] == [noisy(0.0, seed) for seed in (3, 4, 3)]


def test_threads_that_the_function_starts():
    shards = np.random.default_rng(0).normal(size=(16, 50, 3))

    def loss(w):
        with ThreadPoolExecutor(4) as pool:
            return sum(pool.map(lambda d: np.linalg.norm(np.tanh(d @ w)) + np.max(d @ w), shards))

    f = mg.jit(mg.grad(loss))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for w in (X, 2 * X):
            assert_allclose(f(w), mg.grad(loss)(w))
    assert ["several threads" in str(w.message) for w in caught] == [True]


def test_a_quantity_keeps_its_unit():
    angle = np.array([30.0, 90.0]) * pint.UnitRegistry().deg
    with pytest.warns(mg.JitWarning, match="neither a plain array"):
        assert_allclose(mg.jit(np.sin)(angle).magnitude, [0.5, 1])


class OnDevice(np.lib.mixins.NDArrayOperatorsMixin):
    """As with CuPy, no attribute holds its numbers, and it gives their address."""

    def __init__(self, numbers):
        self._address = len(MEMORY)
        self.shape, self.dtype, self.strides = numbers.shape, numbers.dtype, numbers.strides
        self.size, self.__cuda_array_interface__ = numbers.size, numbers.__array_interface__
        self.ndim = numbers.ndim
        MEMORY.append(numbers)

    def hidden(self):
        return MEMORY[self._address]

    def __array_ufunc__(self, ufunc, method, *args, **kwargs):
        return self.__array_function__(getattr(ufunc, method), (), args, kwargs)

    def __array_function__(self, func, types, args, kwargs):
        result = func(*[x.hidden() if isinstance(x, OnDevice) else x for x in args], **kwargs)
        return OnDevice(result) if isinstance(result, np.ndarray) else result

    def __setitem__(self, index, value):
        self.hidden()[index] = value.hidden() if isinstance(value, OnDevice) else value

    def copy(self, order="K"):
        return OnDevice(self.hidden().copy())


class TestDeviceArrays:
    def test_a_captured_one_is_compared(self):
        w = OnDevice(np.ones(3))
        f = mg.jit(lambda x: x * w)
        f(OnDevice(X))
        w[1] = 5.0
        assert_array_equal(f(OnDevice(X)).hidden(), X * [1, 5, 1])

    def test_overlapping_ones_are_refused(self):
        f, block = mg.jit(lambda a, b: a.__iadd__(b)), np.ones(6)
        f(OnDevice(block[:3]), OnDevice(block[3:]))
        with pytest.raises(mg.JitError, match="shares memory"):
            f(OnDevice(block[:3]), OnDevice(block[2:5]))
        assert_array_equal(block, [2, 2, 2, 1, 1, 1])
