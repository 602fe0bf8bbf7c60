"""A rewrite of LLVM's text for a CPU that has no float64, which scales and guards use in every model.

The compiler's runtime divides one bit at a time and passes each comparison through three calls, and LLVM
moves every operand through the floating-point registers. Here each operation becomes one on 64-bit
integers, and gives the same bits.
"""

import re
from typing import Any

from llvmlite import ir

from streamrnn.linalg.hardware import call_llvm

_WORD, _HALF, _DOUBLE = ir.IntType(64), ir.IntType(32), ir.DoubleType()
_MAGNITUDE, _INFINITY, _ONE = _WORD(2**63 - 1), 0x7FF << 52, 1 << 52
_RELATIONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_RUNTIME = {"thumbv7em": "__aeabi_d{}", "riscv32": "__{}df3"}
"""How the compiler's runtime names its functions to add, subtract and multiply."""
_BINARY = re.compile(r"= (fadd|fsub|fmul|fdiv|fcmp \w{3}) (double [^,]+), ([^,\n]+).*")
_ABSOLUTE = re.compile(r"= (?:tail )?call [\w ]*double @llvm\.(fabs)\.f64\((double [^)]+)\).*")


def with_doubles_as_integers(text: str, architecture: str) -> str:
    module = ir.Module()

    def replaced(found: re.Match[str]) -> str:
        operation, first, *others = found.groups()
        name = "emulated." + operation.removeprefix("fcmp ")
        function = module.globals.get(name) or _emulating(
            module, name, operation, 1 + len(others), architecture
        )
        operands = ", ".join([first, *(f"double {other}" for other in others)])
        return f"= call {function.return_value.type} @{name}({operands})"

    text = _ABSOLUTE.sub(replaced, _BINARY.sub(replaced, text))
    return "\n".join([text, *(str(function).replace("\n{", " {") for function in module.functions)])


def _defined(module: Any, name: str, result: Any, parameters: list[Any], inlining: str) -> Any:
    function = ir.Function(module, ir.FunctionType(result, parameters), name)
    function.linkage = "internal"
    function.attributes.add(inlining)
    return ir.IRBuilder(function.append_basic_block())


def _emulating(module: Any, name: str, operation: str, n_operands: int, architecture: str) -> Any:
    """It takes doubles, but once it is inlined LLVM finds that they need never be anything but integers."""
    is_test, predicate = operation.startswith("fcmp"), operation[-3:]
    b = _defined(module, name, ir.IntType(1) if is_test else _DOUBLE, [_DOUBLE] * n_operands, "alwaysinline")
    bits = [b.bitcast(argument, _WORD) for argument in b.function.args]
    if operation == "fabs":
        result = b.and_(*bits, _MAGNITUDE)
    elif operation in ("fadd", "fsub", "fmul"):
        result = call_llvm(b, _RUNTIME[architecture].format(operation[1:]), _WORD, *bits)
        result.callee.attributes.add("readnone")
        result.callee.attributes.add("nounwind")
    elif predicate in ("uno", "ord"):
        has_nan = b.or_(*(b.icmp_unsigned(">", b.and_(it, _MAGNITUDE), _WORD(_INFINITY)) for it in bits))
        result = has_nan if predicate == "uno" else b.not_(has_nan)
    else:
        inner = _defined(module, f"{name}.bits", ir.IntType(1) if is_test else _WORD, [_WORD] * 2, "noinline")
        given = inner.function.args
        inner.ret(_compared(inner, predicate, *given) if is_test else _divided(inner, *given))
        result = b.call(inner.function, bits)
    b.ret(result if is_test else b.bitcast(result, _DOUBLE))
    return b.function


def _compared(b: Any, predicate: str, *bits: Any) -> Any:
    """Numbers that are finite and have no sign sort as their bits do."""
    relation = _RELATIONS[predicate[1:]]
    with b.if_then(b.and_(*(b.icmp_unsigned("<", it, _WORD(_INFINITY)) for it in bits)), likely=True):
        b.ret(b.icmp_unsigned(relation, *bits))
    compare = b.fcmp_ordered if predicate[0] == "o" else b.fcmp_unordered
    return compare(relation, *(b.bitcast(each, _DOUBLE) for each in bits))


def _divided(b: Any, *bits: Any) -> Any:
    """Long division. A division of 32 bits gives each digit, or one too few, which the next makes up for."""
    exponents = [b.and_(b.trunc(b.lshr(each, _WORD(52)), _HALF), _HALF(0x7FF)) for each in bits]
    is_extreme = b.or_(*(b.icmp_unsigned(">", b.sub(it, _HALF(523)), _HALF(1000)) for it in exponents))
    with b.if_then(is_extreme, likely=False):  # as are zero, infinity and NaN
        b.ret(b.bitcast(b.fdiv(*(b.bitcast(each, _DOUBLE) for each in bits)), _WORD))
    rest, divisor = (b.or_(b.and_(each, _WORD(_ONE - 1)), _WORD(_ONE)) for each in bits)
    is_less = b.icmp_unsigned("<", rest, divisor)
    rest, quotient = b.select(is_less, b.add(rest, rest), rest), _WORD(0)
    leading = b.add(b.trunc(b.lshr(divisor, _WORD(37)), _HALF), _HALF(1))
    for width in (14, 13, 13, 13):
        digit = b.zext(b.udiv(b.trunc(b.lshr(rest, _WORD(37 - width)), _HALF), leading), _WORD)
        rest = b.sub(b.shl(rest, _WORD(width)), b.mul(digit, divisor))
        quotient = b.add(b.shl(quotient, _WORD(width)), digit)
    # It has one bit to spare, for rounding. No quotient lies exactly half way.
    rounding = b.select(b.icmp_unsigned("<", rest, divisor), _WORD(1), _WORD(2))
    exponent = b.add(b.sub(*exponents), b.select(is_less, _HALF(1021), _HALF(1022)))
    size = b.add(b.shl(b.zext(exponent, _WORD), _WORD(52)), b.lshr(b.add(quotient, rounding), _WORD(1)))
    return b.or_(size, b.and_(b.xor(*bits), b.not_(_MAGNITUDE)))
