"""Elementary functions of whole packs, good to a few ulp. Numba's own call a library for each number."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types

from streamrnn.jit.extend import primitive
from streamrnn.linalg.hardware import call_llvm
from streamrnn.linalg.packs import fused, pack_among, packs_of, suffix

# Constants split so that an integer times each leading piece is exact, even in float32 without FMA.
_LN_2 = 0.693115234375, 3.1948089599609375e-05, -1.904654299957768e-09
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


def _reduce(x: _Value, period: Sequence[float]) -> tuple[_Value, _Value]:
    """k and r such that x = k * period + r, with k whole and r at most half a period."""
    k = (x * (1 / sum(period))).call("rint")
    for piece in period:
        x = k.times_plus(-piece, x)
    return k, x


def _power_of_two(k: _Value) -> _Value:
    bits, mantissa, bias = (64, 52, 1023) if k.is_double else (32, 23, 127)
    builder, kind = k.builder, k.value.type
    integers = ir.VectorType(ir.IntType(bits), kind.count)
    # Adding 2**mantissa leaves the biased exponent in the lowest bits.
    low = builder.bitcast((k + float(2**mantissa + bias)).value, integers)
    return k.like(builder.bitcast(builder.shl(low, integers([mantissa] * kind.count)), kind))


def _small_expm1(r: _Value) -> _Value:
    degree = 13 if r.is_double else 7
    return (r * r).times_plus(_polynomial(r, [1 / math.factorial(i) for i in range(2, degree + 1)]), r)


def _exp(x: _Value) -> _Value:
    limit = 750.0 if x.is_double else 105.0
    k, r = _reduce(x.at_most(limit).at_least(-limit), _LN_2)
    half = (k * 0.5).call("rint")  # two factors, as 2**k alone may not be a normal number
    return (_small_expm1(r) + 1.0) * _power_of_two(half) * _power_of_two(k - half)


def _expm1_of_negative(x: _Value) -> _Value:
    k, r = _reduce(x.at_least(-40.0), _LN_2)
    scale = _power_of_two(k)
    return scale.times_plus(_small_expm1(r), scale - 1.0)


def _tanh(x: _Value) -> _Value:
    t = _expm1_of_negative(x.call("fabs") * -2.0)
    return (t / (t + 2.0)).call("copysign", x)


def _logistic(x: _Value) -> _Value:
    small = _exp(x.call("fabs") * -1.0)
    return x.choose("<", 0.0, small, 1.0) / (small + 1.0)


def _cos_sin(x: _Value) -> tuple[_Value, _Value]:
    k, r = _reduce(x, _HALF_PI)
    cos, sin = (
        _polynomial(r * r, [(-1) ** i / math.factorial(2 * i + odd) for i in range(9 if x.is_double else 5)])
        for odd in (0, 1)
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
