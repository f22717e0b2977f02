"""The errors and warnings that minigrad raises.

Each message says what happened, where in the user's code, and what to do.
"""

from minigrad.errors.location import user_line as user_line
from minigrad.errors.location import warn as warn
from minigrad.errors.names import name_of as name_of

__all__ = [
    "BatchingError",
    "DerivativeWarning",
    "DisconnectedInputError",
    "DisconnectedInputWarning",
    "EscapedTracerError",
    "InputError",
    "JitError",
    "JitWarning",
    "MinigradError",
    "MissingRuleError",
    "NaNError",
    "PluginError",
    "PluginWarning",
    "RuleError",
    "TracedConversionError",
    "TracedWriteError",
]


class MinigradError(Exception):
    """The base of minigrad's errors. Given a fix, the message gains the user's line.

    >>> try:
    ...     mg.grad(np.sin)(3)
    ... except mg.MinigradError as error:
    ...     print(type(error).__name__)
    InputError
    """

    def __init__(self, cause: str, fix: str | None = None, *, line: str | None = None) -> None:
        super().__init__(cause if fix is None else f"{cause}\n  {line or user_line()}\n{fix}")


class InputError(MinigradError, TypeError, ValueError):
    """A transform got an argument, an option or an output that it cannot use.

    >>> mg.grad(np.sin)(np.ones(2))
    Traceback (most recent call last):
    minigrad.errors.InputError: grad needs a real scalar output...
    """


class TracedConversionError(MinigradError, TypeError):
    """A traced value was turned into a plain one, which would drop its derivative.

    >>> mg.grad(lambda x: float(x))(1.0)
    Traceback (most recent call last):
    minigrad.errors.TracedConversionError: a traced value was converted to float...
    """


class TracedWriteError(MinigradError, ValueError):
    """A write into a traced array cannot be given NumPy's meaning.

    >>> mg.grad(lambda x: mg.ignore(lambda: x.fill(0.0)))(np.ones(2))
    Traceback (most recent call last):
    minigrad.errors.TracedWriteError: a traced array was written to while differentiation is off...
    """


class EscapedTracerError(MinigradError, RuntimeError):
    """A traced value was used outside the transform that made it.

    >>> kept = []
    >>> _ = mg.grad(lambda x: kept.append(x) or x)(1.0)
    >>> kept[0] + 1
    Traceback (most recent call last):
    minigrad.errors.EscapedTracerError: a traced value was used after its transform returned...
    """


class MissingRuleError(MinigradError, NotImplementedError):
    """No plugin can differentiate this call in this mode.

    >>> mg.grad(np.spacing)(1.0)
    Traceback (most recent call last):
    minigrad.errors.MissingRuleError: no reverse-mode rule for numpy.spacing...
    """


class RuleError(MinigradError, TypeError, ValueError):
    """A rule broke the contract, or was registered for a function that cannot have one.

    >>> mg.RuleSet().rrule(len)
    Traceback (most recent call last):
    minigrad.errors.RuleError: calls of len cannot be intercepted...
    """


class PluginError(MinigradError, ValueError):
    """A plugin cannot be registered or unregistered.

    >>> mg.unregister(mg.RuleSet("unknown"))
    Traceback (most recent call last):
    minigrad.errors.PluginError: the plugin 'unknown' is not registered...
    """


class BatchingError(MinigradError, TypeError, ValueError):
    """`vmap` cannot batch this call.

    >>> mg.vmap(np.add)(np.ones(2), np.ones(3))
    Traceback (most recent call last):
    minigrad.errors.BatchingError: vmap got different batch sizes...
    """


class JitError(MinigradError, RuntimeError):
    """`jit` cannot record this function, or has no program to show for it.

    >>> mg.grad(mg.jit(np.sin).source)(1.0)
    Traceback (most recent call last):
    minigrad.errors.JitError: there is no compiled program...
    """


class NaNError(MinigradError, FloatingPointError):
    """An operation made a NaN under `debug_nans`.

    >>> with mg.debug_nans(), np.errstate(invalid="ignore"):
    ...     mg.grad(np.sqrt)(-1.0)
    Traceback (most recent call last):
    minigrad.errors.NaNError: numpy.sqrt made a NaN...
    """


class DisconnectedInputError(MinigradError, ValueError):
    """An input has no path to the output, under `disconnected="raise"`.

    >>> mg.grad(lambda x: 1.0, disconnected="raise")(2.0)
    Traceback (most recent call last):
    minigrad.errors.DisconnectedInputError: argument 0 is disconnected...
    """


class DerivativeWarning(UserWarning):
    """A derivative is often right here, but minigrad cannot tell whether this one is."""


class DisconnectedInputWarning(UserWarning):
    """An input has no path to the output, under `disconnected="warn"`."""


class PluginWarning(UserWarning):
    """An installed plugin failed to load, and was left out."""


class JitWarning(UserWarning):
    """A function under `jit` runs eagerly, because compiling it does not pay or is not safe."""
