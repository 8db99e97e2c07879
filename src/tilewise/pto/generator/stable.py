"""Forms that keep their digits where a formula, computed as written, would overflow or cancel.

The rules match instructions and not text, so one rule serves every way of typing a thing.
"""

import functools
import math
from collections.abc import Callable

from tilewise.pto.generator.functions import LOG_OF_SUM
from tilewise.pto.generator.graph import COLUMNS, Graph, GraphValue, Term, exponent_of, fits

_LOG_ADD_EXP = "max(a, b) + log1p(exp(-abs(a - b)))"
_LOGS = {
    # Below -8, it is x - exp(x) / 2 to a float's precision.
    "softplus": "log(softplus(max(x, -8))) + min(x + 8, 0) + (exp(-8) - exp(min(x, -8))) / 2",
    "softmax": "log_softmax(x)",
    "cosh": "log1p(2 * sinh(min(abs(x), 8) / 2)^2) + relu(abs(x) - 8)",
}


class StableForms:
    """Rewrites logarithms, powers and differences, and notes each rewrite in `lookups`."""

    def __init__(self, graph: Graph, expand: Callable[..., GraphValue], lookups: dict[str, str]) -> None:
        self.graph, self.expand, self.lookups = graph, expand, lookups
        self.calls: dict[GraphValue, tuple[str, Term]] = {}
        """For the result of a function that has no instruction: the function, and its first argument."""
        self.log_of_positive = functools.cache(self._log_of_positive)

    def rewrite(self, op: str, *args: Term) -> GraphValue | None:
        """Returns a stable form of an operation, or None if it is best computed as written."""
        match op, args:
            case "log" | "log2" | "log10", [GraphValue() as value]:
                if (log := self.log(value)).key == "TLOG" and log.args[0] is value:
                    return None
                self.lookups[f"{op}(...)"] = "would lose range or digits as written, so it is taken in parts"
                return log if op == "log" else self.graph.scale(log, 1 / math.log(int(op[3:])))
            case "sqrt" | "rsqrt", [GraphValue("TEXP", (z,))]:
                self.lookups[f"{op}(exp(x))"] = "would overflow as written, so the exponent is halved"
                return self.expand("exp(x * k)", x=z, k=0.5 if op == "sqrt" else -0.5)
            case "-", [z, GraphValue() as total] if self.calls.get(total) == ("logsumexp", z):
                self.lookups["x - log(sum(exp(x)))"] = "would cancel as written, so it becomes log_softmax(x)"
                return self.expand("log_softmax(x)", x=z)
        return None

    def uncancel(self, value: GraphValue) -> GraphValue:
        """Returns a sum such as exp(x) - 1 or 1 - sigmoid(x) in a form with no subtraction."""
        scale, core, offset = _linear(value)
        name, z = self.calls.get(core, ("", core))
        if not offset or not scale:
            return value
        if name == "tanh" and abs(offset) == abs(scale):
            self.lookups["1 ± tanh(x)"] = "the 1s cancel, and no series is needed: 2 / (1 + exp(∓2 * x))"
            return self.expand("k / (1 + exp(s * x))", k=2 * offset, s=-2 * offset / scale, x=z)
        if name == "erf" and abs(offset) == abs(scale):
            self.lookups["1 ± erf(x)"] = "would cancel as written, so it becomes erfc(∓x)"
            return self.expand("k * erfc(s * x)", k=offset, s=-offset / scale, x=z)
        forms = {}
        match core:
            case GraphValue("TEXP", (z,)):
                forms = {-1.0: ("exp(x) - 1", "expm1(x)")}
            case GraphValue("TDIVS_SCALAR_FIRST", (top, divisor)) if top and (
                minus_z := exponent_of(divisor)
            ):
                scale, z = scale * top, self.graph.scale(minus_z, -1.0)
                forms = {
                    -1.0: ("sigmoid(x) - 1", "-sigmoid(-x)"),
                    -0.5: ("sigmoid(x) - 0.5", "tanh(x / 2) / 2"),
                }
            case GraphValue("TMUL", (a, b)) if a is b and self.calls.get(a, ("",))[0] == "tanh":
                z, forms = self.calls[a][1], {-1.0: ("tanh(x)^2 - 1", "-cosh(x)^-2")}
            case _ if name == "erfc":
                forms = {-1.0: ("erfc(x) - 1", "-erf(x)"), -2.0: ("erfc(x) - 2", "-erfc(-x)")}
            case _ if name == "cosh":
                forms = {-1.0: ("cosh(x) - 1", "2 * sinh(x / 2)^2")}
            case _ if name == "expm1":
                forms = {1.0: ("expm1(x) + 1", "exp(x)")}
        if offset / scale not in forms or not fits(scale):
            return value
        written, form = forms[offset / scale]
        self.lookups[written] = f"would cancel as written, so it becomes {form}"
        return self.graph.scale(self.expand(form, x=z), scale)

    def log(self, value: GraphValue) -> GraphValue:
        """Returns the logarithm, without computing an exponential inside it where that can be avoided."""
        if known := self.log_of_positive(value):
            return known
        match value:
            case GraphValue("TADDS", (rest, 1)):
                return self.expand("log1p(x)", x=rest)
            case GraphValue("TMUL" | "TDIV", (a, b)) if self.log_of_positive(a) or self.log_of_positive(b):
                return self.graph.apply("+" if value.key == "TMUL" else "-", self.log(a), self.log(b))
        name, z = self.calls.get(value, ("", value))
        return self.expand("x + log(-expm1(-x))" if name == "expm1" else "log(v)", x=z, v=value)

    def _log_of_positive(self, value: GraphValue) -> GraphValue | None:
        """Returns the logarithm of a value that is made of exponentials, and so positive. Otherwise None."""
        expand, log = self.expand, self.log_of_positive
        name, argument = self.calls.get(value, ("", value))
        if name in _LOGS:
            return expand(_LOGS[name], x=argument)
        match value.key, value.args:
            case "TEXP", [GraphValue() as exponent] if (
                name != "^"
            ):  # x^1.5 is an exponential too, but may be 0.
                return exponent
            case "TADDS", [a, 1] if _is_modest(a, self.calls):
                return expand("log1p(x)", x=a) if log(a) else None
            case "TADDS", [a, c] if c > 0 and not _is_modest(a, self.calls) and (z := log(a)):
                return expand("softplus(a)" if c == 1 else _LOG_ADD_EXP, a=z, b=math.log(c))
            case "TMULS", [a, c] if c > 0 and (z := log(a)):
                return self.graph.shift(z, math.log(c))
            case "TDIVS_SCALAR_FIRST", [c, a] if c > 0 and (z := log(a)):
                return expand("c - x", c=math.log(c), x=z)
            case "TDIV", [a, GraphValue("TROWEXPAND", (GraphValue("TROWSUM", (b,)),))] if a is b and log(a):
                return expand("log_softmax(x)", x=log(a))
            case "TDIV", [a, GraphValue("TADDS", (b, 1))] if a is b and log(a):
                return expand("-softplus(-x)", x=log(a))
            case "TADD" | "TMUL" | "TDIV" | "TMAX" | "TMIN", [a, b] if log(a) and log(b):
                forms = {"TADD": _LOG_ADD_EXP, "TMUL": "a + b", "TDIV": "a - b"}
                return expand(forms.get(value.key, f"{value.key[1:]}(a, b)"), a=log(a), b=log(b))
            case "TSQRT" | "TRSQRT", [a] if z := log(a):
                return self.graph.scale(z, 0.5 if value.key == "TSQRT" else -0.5)
            case "TROWEXPAND" | "TROWMAX" | "TROWMIN", [a] if z := log(a):
                return self.graph.emit(value.key, z)
            case "TROWSUM", [GraphValue("TDIVS", (a, count))] if count == COLUMNS and (z := log(a)):
                return expand("max(x) + log(mean(exp(x - max(x))))", x=z)
            case "TROWSUM", [a] if z := log(a):
                total = expand(f"{LOG_OF_SUM}; max(x) + s", x=z)
                self.calls[total] = "logsumexp", z
                return total
        return None

    def power(self, base: Term, exponent: GraphValue) -> GraphValue:
        """Returns base^exponent, with the sign of a negative base, and with 0^0 = 1."""
        expand = self.expand
        log: Term | None
        if isinstance(base, GraphValue):
            log = self.log_of_positive(base)
        else:
            log = math.log(base) if base > 0 else None
        if log is not None:
            self.lookups.setdefault("a^b", "no instruction: exp(b * log(a))")
            return expand("exp(b * x)", b=exponent, x=log)
        self.lookups["a^b"] = "TPOW"
        value = self.graph.emit("TPOW", self.graph.fill(base, exponent.per_row), exponent)
        match base:
            case GraphValue("TADDS", (rest, 1)):
                self.lookups["(1 + a)^b"] = (
                    "would lose digits as written, so it is exp(b * log1p(a)) if a > -1"
                )
                return expand("where(x > -1, exp(b * log1p(x)), p)", x=rest, b=exponent, p=value)
        return value


def _linear(value: GraphValue) -> tuple[float, GraphValue, float]:
    """Returns a, x and b such that the value is a * x + b."""
    if value.key not in ("TADDS", "TMULS"):
        return 1.0, value, 0.0
    (scale, core, offset), number = _linear(value.args[0]), value.args[1]
    return (scale, core, offset + number) if value.key == "TADDS" else (scale * number, core, offset * number)


def _is_modest(value: GraphValue, calls: dict[GraphValue, tuple[str, Term]]) -> bool:
    """Returns whether it is a sigmoid, softmax or softplus, none of which overflows when it is added to."""
    return calls.get(value, ("",))[0] in ("sigmoid", "softmax", "softplus")
