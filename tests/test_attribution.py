"""Layer attribution, against closed forms and against Captum."""

import pickle
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import minigrad as mg
from minigrad import checkpoint, tag
from minigrad.attribution import gradient_x_activation

X = np.array([1.0, 2.0])


@pytest.fixture(params=["eager", "jit"])
def attribute(request):
    def compiled(model, *inputs, **options):
        f = mg.jit(lambda *inputs: gradient_x_activation(model, *inputs, **options))
        f(*[0 * x for x in inputs])  # so that the answer comes from the program
        return f(*inputs)

    return gradient_x_activation if request.param == "eager" else compiled


def two_tasks(x):
    a, b = tag("a", x), tag("b", 2 * x)
    return {"first": 3 * np.sum(a), "second": a * b}


def test_each_pair_is_connected_or_not_by_itself(attribute):
    result = attribute(two_tasks, X)
    assert_array_equal(result["a"], [[3, 6], [2, 8]])
    assert_array_equal(result["b"], [[0, 0], [2, 8]])
    assert result.connected == {"a": (True, True), "b": (False, True)}
    assert (list(result), result.tasks) == (["a", "b"], ("first", "second"))


def test_the_order_of_tasks_only_orders_the_rows(attribute):
    result = attribute(two_tasks, X, tasks=["second", "first"], layers="b")
    assert_array_equal(result["b"], [[2, 8], [0, 0]])
    assert result.connected == {"b": (True, False)}


def test_a_true_zero_is_connected_and_an_unreached_layer_is_logged(attribute, caplog):
    def model(x):
        tag("unused", x)
        return 0 * tag("flat", x), mg.stop_gradient(tag("cut", x)), np.argmax(x)

    result = attribute(model, X)
    assert_array_equal(result["flat"], np.zeros((3, 2)))
    assert result.connected["flat"] == (True, False, False)
    assert result["unused"] is result["cut"] is mg.Zero()
    assert result.connected["unused"] == (False, False, False)
    assert ["unused" in r.message or "cut" in r.message for r in caplog.records] == [True, True]


def test_a_disconnected_row_is_zero_even_beside_an_infinite_activation():
    result = gradient_x_activation(lambda x: (tag("h", x), 1.0), np.array([np.inf]))
    assert_array_equal(result["h"], [[np.inf], [0]])


def test_unreached_members_of_a_tuple_are_zero_filled(attribute):
    def model(x):
        h, c, _ = tag("cell", (x, 2 * x[:1], 3 * x))
        return h * h, c

    h, c, unused = attribute(model, X.astype(np.float32))["cell"]
    assert_array_equal(h, np.array([[2, 8], [0, 0]], np.float32), strict=True)
    assert_array_equal(c, [[0], [2]])
    assert_array_equal(unused, np.zeros((2, 2), np.float32), strict=True)


@pytest.mark.parametrize(
    "value", [np.arange(2), X > 1, X + 1j, (X, np.arange(2)), [X], {"x": X}, (), ((X,),), "s", None]
)
def test_other_formats_are_skipped_with_the_reason(value, caplog):
    def model(x):
        assert tag("odd", value) is value
        return (tag("h", x),)

    result = gradient_x_activation(model, X)
    assert list(result) == ["h"] and "odd" not in result
    assert "'odd' is skipped" in caplog.text and "not a floating-point array" in caplog.text
    with pytest.raises(mg.InputError, match="was skipped"):
        result["odd"]


def test_an_embedding_of_token_ids(attribute):
    table = np.arange(6.0).reshape(3, 2)

    def model(ids):
        embedded = tag("embedded", np.take(tag("table", table), tag("ids", ids), axis=0))
        return embedded**2, embedded[0]

    result = attribute(model, np.array([2, 0]))
    assert_array_equal(result["embedded"], [[[32, 50], [0, 2]], [[4, 5], [0, 0]]])
    assert_array_equal(result["table"][0], [[0, 2], [0, 0], [32, 50]])


def test_one_array_under_two_names(attribute):
    def model(x):
        left, right = tag("left", x), tag("right", x)
        return 2 * left, 3 * tag("after", right)

    result = attribute(model, X)
    assert_array_equal(result["left"], [[2, 4], [0, 0]])
    assert_array_equal(result["right"], [[0, 0], [3, 6]])
    assert_array_equal(result["after"], result["right"])


def test_writes_do_not_change_the_activation(attribute):
    def model(x):
        out, h = np.zeros_like(x), tag("h", x)
        h *= 3
        out[0] = h[1]
        return out

    assert_array_equal(attribute(model, X.copy())["h"], [[0, 6]])


@pytest.mark.parametrize(
    "wrap",
    [checkpoint, mg.jit, mg.vmap, lambda f: checkpoint(mg.vmap(checkpoint(f)))],
    ids=["checkpoint", "jit", "vmap", "all"],
)
def test_a_tag_inside_a_transform(attribute, wrap):
    block = wrap(lambda x: tag("h", 2 * x) ** 2)
    result = attribute(lambda x: (y := block(x), y[0]), X)
    assert_array_equal(result["h"], [[8, 32], [8, 0]])


def test_a_model_that_takes_a_gradient(attribute):
    force = mg.grad(checkpoint(lambda x: np.sum(tag("h", 2 * x) ** 3)))  # 6 h²
    assert_allclose(attribute(force, X)["h"], [12 * (2 * X) ** 2])


def test_attribution_can_be_differentiated_and_batched():
    def rows(x):
        return gradient_x_activation(two_tasks, x)["b"]  # [0, 2x²]

    assert_allclose(mg.grad(lambda x: np.sum(rows(x)))(X), 4 * X)
    assert_allclose(mg.vmap(rows)(np.stack([X, 3 * X])), [rows(X), rows(3 * X)])


def test_one_forward_pass_and_one_pullback_for_each_task():
    calls = []

    def model(x):
        calls.append("forward")
        h = mg.hook(lambda g: calls.append("pullback") or g, tag("b", tag("a", x)))
        return h, 2 * h, 3 * h

    gradient_x_activation(model, X)
    assert calls == ["forward", *["pullback"] * 3]


def test_the_fields_of_a_namedtuple_name_its_tasks():
    class Heads(NamedTuple):
        mean: object
        spread: object

    result = gradient_x_activation(lambda x: Heads(x, tag("h", x)), 2.0, tasks="spread")
    assert (result.tasks, result["h"].tolist()) == (("spread",), [2])


def test_it_prints_as_a_table_and_pickles(attribute):
    assert str(pickle.loads(pickle.dumps(attribute(two_tasks, X)))).splitlines() == [
        "layer         first  second",
        "a                 9      10",
        "b      disconnected      10",
    ]


def test_unknown_names_list_the_known_ones(attribute):
    with pytest.raises(mg.InputError, match=r"(?s)no layer named 'c'.*'a', 'b'"):
        attribute(two_tasks, X, layers=["c"])
    with pytest.raises(KeyError, match=r"(?s)no layer named 'c'.*'a', 'b'"):
        attribute(two_tasks, X)["c"]
    with pytest.raises(mg.InputError, match=r"(?s)no task named 0.*'first', 'second'"):
        attribute(two_tasks, X, tasks=[0])


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (lambda x: tag("h", tag("h", x)), {}, "'h' is tagged twice"),
        (lambda x: tag(x, "h"), {}, "must be a string"),
        (lambda x: (), {}, "no task"),
        (lambda x: 1j * tag("h", x), {}, "complex"),
        (two_tasks, {"tasks": []}, "empty"),
        (two_tasks, {"layers": ["a", "a"]}, "repeats"),
        (two_tasks, {"layers": [["a"]]}, "no layer named"),
        (X, {}, "must be a function"),
    ],
)
def test_bad_input(model, options, message):
    with pytest.raises(mg.InputError, match=message):
        gradient_x_activation(model, X, **options)
    assert tag("h", X) is X


def test_elsewhere_a_tag_is_the_identity():
    assert_array_equal(mg.jit(mg.grad(lambda x: np.sum(tag("h", tag("h", x)) ** 2)))(X), 2 * X)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:::torch", "ignore:::captum", "ignore:::matplotlib")
def test_captum_agrees_on_the_connected_pairs(attribute):
    torch = pytest.importorskip("torch")
    captum = pytest.importorskip("captum.attr")
    torch.manual_seed(0)
    nn = torch.nn
    layers = {
        "embedded": nn.Embedding(7, 3),
        "trunk": nn.Linear(3, 5),
        "left": nn.Linear(5, 2),
        "right": nn.Linear(5, 4),
    }
    net = nn.ModuleDict(layers).double()
    w = {name: p.detach().numpy() for name, p in net.named_parameters()}
    ids = np.array([[1, 4], [6, 1], [0, 2]])

    def theirs(ids, task):
        h = torch.tanh(net["trunk"](net["embedded"](ids)))
        return [torch.sin(net["left"](h)), net["right"](h) ** 2][task].sum((1, 2))

    def dense(name, x):
        return tag(name, x @ w[f"{name}.weight"].T + w[f"{name}.bias"])

    def ours(ids):
        h = np.tanh(dense("trunk", tag("embedded", np.take(w["embedded.weight"], ids, axis=0))))
        return np.sin(dense("left", h)), dense("right", h) ** 2

    result = attribute(ours, ids)
    reached = {"embedded": (0, 1), "trunk": (0, 1), "left": (0,), "right": (1,)}
    for name, tasks in reached.items():
        assert result.connected[name] == (0 in tasks, 1 in tasks)
        for task in tasks:
            peer = captum.LayerGradientXActivation(theirs, net[name])
            expected = peer.attribute(torch.tensor(ids), additional_forward_args=(task,))
            assert_allclose(result[name][task], expected.detach().numpy(), rtol=1e-10)
