"""Elementary functions of whole packs, good to a few ulp. Numba's own call a library for each number."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from streamrnn.compiler.extend import primitive
from streamrnn.linalg.hardware import call_llvm
from streamrnn.linalg.packs import fused, pack_among, packs_of, suffix

# Constants split so that an integer times each leading piece is exact, even in float32 without FMA.
_LN_2 = 0.693115234375, 3.1946184945309415e-05
_HALF_PI = 1.5703125, 4.837512969970703e-4, 7.549533620476723e-08, 2.563344151594519e-12


class _Value:
    """A pack while code is being generated, so that formulas read as formulas."""

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder, self.value = builder, value
        self.is_double = isinstance(value.type.element, ir.DoubleType)

    def _raw(self, other: Any) -> Any:
        kind = self.value.type
        return other.value if isinstance(other, _Value) else kind([other] * kind.count)

    def like(self, value: Any) -> "_Value":
        return _Value(self.builder, value)

    def constant(self, number: float) -> "_Value":
        return self.like(self._raw(number))

    def apply(self, instruction: str, other: Any) -> "_Value":
        return self.like(getattr(self.builder, instruction)(self.value, self._raw(other)))

    def __add__(self, other: Any) -> "_Value":
        return self.apply("fadd", other)

    def __sub__(self, other: Any) -> "_Value":
        return self.apply("fsub", other)

    def __mul__(self, other: Any) -> "_Value":
        return self.apply("fmul", other)

    def __truediv__(self, other: Any) -> "_Value":
        return self.apply("fdiv", other)

    def times_plus(self, factor: Any, addend: Any) -> "_Value":
        return self.like(fused(self.builder, self.value, self._raw(factor), self._raw(addend)))

    def call(self, name: str, *others: "_Value") -> "_Value":
        kind, operands = self.value.type, [self.value, *(other.value for other in others)]
        return self.like(call_llvm(self.builder, f"llvm.{name}.{suffix(kind)}", kind, *operands))

    def choose(self, comparison: str, other: Any, if_true: Any, if_false: Any) -> "_Value":
        """NaN compares false."""
        condition = self.builder.fcmp_ordered(comparison, self.value, self._raw(other))
        return self.like(self.builder.select(condition, self._raw(if_true), self._raw(if_false)))

    def at_most(self, limit: Any) -> "_Value":
        return self.choose(">", limit, limit, self)

    def at_least(self, limit: Any) -> "_Value":
        return self.choose("<", limit, limit, self)


def _polynomial(x: _Value, coefficients: Sequence[float]) -> _Value:
    """Estrin's scheme, whose chain of dependent operations is far shorter than Horner's."""
    terms = [x.constant(coefficient) for coefficient in coefficients]
    while len(terms) > 1:
        pairs = [high.times_plus(x, low) for low, high in zip(terms[::2], terms[1::2], strict=False)]
        terms, x = pairs + terms[2 * len(pairs) :], x * x
    return terms[0]


def _economized(taylor: Sequence[float], low: float, high: float, count: int) -> list[float]:
    """`count` terms that do the work of more between `low` and `high`, by spreading their error evenly."""
    whole = np.polynomial.Polynomial(taylor)
    series = whole.convert(domain=[low, high], kind=np.polynomial.Chebyshev)
    dropped = (series - series.truncate(count)).convert(kind=np.polynomial.Polynomial)
    return [float(term) for term in (whole - dropped).coef[:count]]


def _remainder(x: _Value, k: _Value, period: Sequence[float]) -> _Value:
    for piece in period:
        x = k.times_plus(-piece, x)
    return x


def _split_exp(x: _Value, factors: int, ln_2: Sequence[float] = _LN_2) -> tuple[list[_Value], _Value]:
    """One or two powers of two and a small e, such that exp(x) is their product with 1 + e."""
    bits, mantissa, bias = (64, 52, 1023) if x.is_double else (32, 23, 127)
    builder, kind = x.builder, x.value.type
    # Adding 2**mantissa rounds to a whole number, and leaves the sum of the exponents in the lowest bits.
    offset = float(2**mantissa + factors * bias)
    rounded = x.times_plus(1 / math.log(2), offset)
    r, reach = _remainder(x, rounded - offset, ln_2), math.log(2) / 2
    terms = _economized(
        [1 / math.factorial(i) for i in range(2, 16)], -reach, reach, 10 if x.is_double else 5
    )
    integers = ir.VectorType(ir.IntType(bits), kind.count)
    exponents = [builder.bitcast(rounded.value, integers)]
    if factors == 2:
        half = builder.lshr(exponents[0], integers([1] * kind.count))
        exponents = [half, builder.sub(exponents[0], half)]
    powers = (builder.shl(exponent, integers([mantissa] * kind.count)) for exponent in exponents)
    return [x.like(builder.bitcast(it, kind)) for it in powers], (r * r).times_plus(_polynomial(r, terms), r)


def _exp(x: _Value) -> _Value:
    limit = 750.0 if x.is_double else 105.0
    (first, second), small = _split_exp(
        x.at_most(limit).at_least(-limit), 2
    )  # one may not be a normal number
    return first.times_plus(small, first) * second


def _expm1_of_negative(x: _Value) -> _Value:
    """Beside the 1, ln 2 in one piece is exact enough, and saves a step. float32 keeps its stored results."""
    (scale,), small = _split_exp(x.at_least(-40.0), 1, [math.log(2)] if x.is_double else _LN_2)
    return scale.times_plus(small, scale - 1.0)


def _tanh(x: _Value) -> _Value:
    t = _expm1_of_negative(x.call("fabs") * -2.0)
    return (t / (t + 2.0)).call("copysign", x)


def _logistic(x: _Value) -> _Value:
    small = _exp(x.call("fabs") * -1.0)
    return x.choose("<", 0.0, small, 1.0) / (small + 1.0)


def _cos_sin(x: _Value) -> tuple[_Value, _Value]:
    k = (x * (2 / math.pi)).call("rint")
    r = _remainder(x, k, _HALF_PI)
    series = ([(-1) ** i / math.factorial(2 * i + odd) for i in range(10)] for odd in (0, 1))
    cos, sin = (
        _polynomial(r * r, _economized(terms, 0, (math.pi / 4) ** 2, 7 if x.is_double else 4))
        for terms in series
    )
    sin = sin * r
    quadrant = (k * 0.25).call("floor").times_plus(-4.0, k)
    turned = quadrant.choose(">", 1.5, -1.0, 1.0)
    odd = quadrant + turned  # 1 in even quadrants, 2 in odd ones
    return odd.choose(">", 1.5, sin * -1.0, cos) * turned, odd.choose(">", 1.5, cos, sin) * turned


def _lanewise(formula: Callable[..., Any], results: int = 1) -> Any:
    def result_type(*kinds: Any) -> Any:
        return pack_among(*kinds) if results == 1 else types.UniTuple(pack_among(*kinds), results)

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result = formula(
            *(_Value(builder, pack) for pack in packs_of(context, builder, signature, arguments))
        )
        if results == 1:
            return result.value
        return context.make_tuple(builder, signature.return_type, [item.value for item in result])

    return primitive(result_type)(codegen)


exp = _lanewise(_exp)
expm1_of_negative = _lanewise(_expm1_of_negative)
tanh = _lanewise(_tanh)
logistic = _lanewise(_logistic)
cos_sin = _lanewise(_cos_sin, results=2)
sqrt = _lanewise(operator.methodcaller("call", "sqrt"))
at_most = _lanewise(_Value.at_most)
at_least = _lanewise(_Value.at_least)
is_positive = _lanewise(lambda x: x.choose(">", 0.0, 1.0, 0.0))
