"""A rewrite of LLVM's text for a CPU that has no float64, which scales and guards use in every model.

The C runtime finds quotients and roots one bit at a time and passes each comparison through three calls, and
LLVM moves every operand through the floating-point registers. Here each operation becomes one on 64-bit
integers. It gives the same bits, and leaves unusual operands to the runtime.
"""

import re
from typing import Any

from llvmlite import ir

from streamrnn.linalg.hardware import call_llvm

_BIT, _HALF, _WORD, _FLOAT, _DOUBLE = *map(ir.IntType, (1, 32, 64)), ir.FloatType(), ir.DoubleType()
_MAGNITUDE, _INFINITY, _ONE = 2**63 - 1, 0x7FF << 52, 1 << 52
_RELATIONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_RUNTIME = {"thumbv7em": "__aeabi_d{}", "riscv32": "__{}df3"}  # its names for add, sub and mul
_BINARY = re.compile(r"= (?:fcmp |f(?=add|sub|mul|div))(\w{3}) double ([^,]+), ([^,\n]+).*")
_UNARY = re.compile(r"= (?:tail )?call [\w ]*double @(?:llvm\.)?(fabs|sqrt)(?:\.f64)?\(double ([^)]+)\).*")


def with_doubles_as_integers(text: str, architecture: str) -> str:
    module = ir.Module()

    def replaced(found: re.Match[str]) -> str:
        operation, *operands = found.groups()
        name = f"emulated.{operation}"
        function = module.globals.get(name) or _emulating(module, operation, len(operands), architecture)
        return f"= call {function.return_value.type} @{name}({', '.join(f'double {it}' for it in operands)})"

    text = _UNARY.sub(replaced, _BINARY.sub(replaced, text))
    added = (it for it in module.functions if not (it.is_declaration and f"@{it.name}(" in text))
    return "\n".join([text, *(str(function).replace("\n{", " {") for function in added)])


def _defined(module: Any, name: str, result: Any, parameters: list[Any], inlining: str) -> Any:
    function = ir.Function(module, ir.FunctionType(result, parameters), f"emulated.{name}")
    function.linkage = "internal"
    function.attributes.add(inlining)
    return ir.IRBuilder(function.append_basic_block())


def _emulating(module: Any, operation: str, n_operands: int, architecture: str) -> Any:
    """It takes doubles, but once it is inlined LLVM finds that they need never be anything but integers."""
    is_test = operation[0] in "ou"  # a predicate, ordered or unordered
    b = _defined(module, operation, _BIT if is_test else _DOUBLE, [_DOUBLE] * n_operands, "alwaysinline")
    bits = [b.bitcast(argument, _WORD) for argument in b.function.args]
    sizes = [b.and_(each, _WORD(_MAGNITUDE)) for each in bits]
    if operation == "fabs":
        (result,) = sizes
    elif operation in ("add", "sub", "mul"):
        result = call_llvm(b, _RUNTIME[architecture].format(operation), _WORD, *bits)
        for attribute in ("readnone", "nounwind"):
            result.callee.attributes.add(attribute)
    elif operation in ("uno", "ord"):
        has_nan = b.or_(*(b.icmp_unsigned(">", size, _WORD(_INFINITY)) for size in sizes))
        result = has_nan if operation == "uno" else b.not_(has_nan)
    else:
        inner = _defined(
            module, f"{operation}.bits", _BIT if is_test else _WORD, [_WORD] * len(bits), "noinline"
        )
        emit = {"div": _quotient, "sqrt": _root}.get(operation)
        given = inner.function.args
        inner.ret(emit(inner, *given) if emit else _comparison(inner, operation, *given))
        result = b.call(inner.function, bits)
    b.ret(result if is_test else b.bitcast(result, _DOUBLE))
    return b.function


def _comparison(b: Any, predicate: str, *bits: Any) -> Any:
    """Numbers that are finite and have no sign sort as their bits do."""
    relation = _RELATIONS[predicate[1:]]
    with b.if_then(b.and_(*(b.icmp_unsigned("<", it, _WORD(_INFINITY)) for it in bits))):
        b.ret(b.icmp_unsigned(relation, *bits))
    compare = b.fcmp_ordered if predicate[0] == "o" else b.fcmp_unordered
    return compare(relation, *(b.bitcast(each, _DOUBLE) for each in bits))


def _top(b: Any, word: Any, shift: int) -> Any:
    return b.trunc(b.ashr(word, _WORD(shift)), _HALF)


def _is_extreme(b: Any, exponent: Any) -> Any:
    """As are zero, infinity and NaN."""
    return b.icmp_unsigned(">", b.sub(exponent, _HALF(1023 - 500)), _HALF(1000))


def _significand(b: Any, bits: Any, is_doubled: Any = None) -> Any:
    whole = b.or_(b.and_(bits, _WORD(_ONE - 1)), _WORD(_ONE))
    return b.select(is_doubled, b.add(whole, whole), whole) if is_doubled else whole


def _rounded(b: Any, exponent: Any, digits: Any) -> Any:
    """Of 54 digits. No quotient or root lies just half way. The leading digit adds 1 to the exponent."""
    return b.add(b.shl(b.zext(exponent, _WORD), _WORD(52)), b.lshr(b.add(digits, _WORD(1)), _WORD(1)))


def _quotient(b: Any, *bits: Any) -> Any:
    """Long division. A division of 32 bits gives each digit, or one too few, which the next makes up for."""
    exponents = [b.and_(_top(b, each, 52), _HALF(0x7FF)) for each in bits]
    with b.if_then(b.or_(*(_is_extreme(b, exponent) for exponent in exponents))):
        b.ret(b.bitcast(b.fdiv(*(b.bitcast(each, _DOUBLE) for each in bits)), _WORD))
    divisor = _significand(b, bits[1])
    is_less = b.icmp_unsigned("<", _significand(b, bits[0]), divisor)
    rest, digits, leading = _significand(b, bits[0], is_less), _WORD(0), b.add(_top(b, divisor, 37), _HALF(1))
    for width in (14, 13, 13, 13):
        digit = b.zext(b.udiv(_top(b, rest, 37 - width), leading), _WORD)
        rest = b.sub(b.shl(rest, _WORD(width)), b.mul(digit, divisor))
        digits = b.add(b.shl(digits, _WORD(width)), digit)
    digits = b.add(digits, b.zext(b.icmp_unsigned(">=", rest, divisor), _WORD))
    exponent = b.add(b.sub(*exponents), b.select(is_less, _HALF(1021), _HALF(1022)))
    return b.or_(_rounded(b, exponent, digits), b.and_(b.xor(*bits), _WORD(~_MAGNITUDE)))


def _root(b: Any, bits: Any) -> Any:
    """A float32 root gives 23 digits, and two of Newton's steps the rest. Each remainder is exact."""
    exponent = _top(b, bits, 52)
    with b.if_then(_is_extreme(b, exponent)):  # or negative
        b.ret(b.bitcast(call_llvm(b, "llvm.sqrt.f64", _DOUBLE, b.bitcast(bits, _DOUBLE)), _WORD))
    square = _significand(b, bits, b.not_(b.trunc(exponent, _BIT)))
    rough = call_llvm(b, "llvm.sqrt.f32", _FLOAT, b.sitofp(_top(b, square, 24), _FLOAT))
    digits = b.sext(b.fptosi(b.fmul(rough, _FLOAT(2**8)), _HALF), _WORD)
    for known, width, aligned in (23, 16, b.lshr(square, _WORD(8))), (39, 15, b.shl(square, _WORD(24))):
        rest = b.sitofp(_top(b, b.sub(aligned, b.mul(digits, digits)), known - 23), _FLOAT)
        step = b.fdiv(b.fmul(rest, _FLOAT(2 ** (width - 9))), rough)
        nearest = b.sub(b.fptosi(b.fadd(step, _FLOAT(2**18 + 0.5)), _HALF), _HALF(2**18))
        digits = b.add(b.shl(digits, _WORD(width)), b.sext(nearest, _WORD))
    is_over = b.icmp_signed("<", b.sub(b.shl(square, _WORD(54)), b.mul(digits, digits)), _WORD(0))
    halved = b.lshr(b.add(exponent, _HALF(1021)), _HALF(1))
    return _rounded(b, halved, b.sub(digits, b.zext(is_over, _WORD)))
