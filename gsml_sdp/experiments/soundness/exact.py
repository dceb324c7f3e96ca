"""Rational numbers back to floats, and their roots and logarithms to 60 digits."""

import decimal
from decimal import Decimal
from typing import Any

from flint import fmpq

from gsml_sdp.checks import Array
from gsml_sdp.validation.proof.rational import Rationals, exact, fractions

INFINITE = fmpq(10**400)  # above every finite float, and still a fraction
_DIGITS = decimal.Context(prec=60, Emin=-9999, Emax=9999)


def floats(values: Rationals) -> Array:
    """The same array in floating point. Raises `decimal.Inexact` if that rounds an entry."""
    rounded = fractions(values).astype(float)
    if (exact(rounded) != values).any():
        raise decimal.Inexact
    return rounded


def root(x: fmpq, degree: int = 2) -> fmpq:
    d = to_decimal(x)
    found = _DIGITS.sqrt(d) if degree == 2 else _DIGITS.power(d, _DIGITS.divide(1, degree))
    return fmpq(*found.as_integer_ratio())


def exp(x: fmpq) -> fmpq:
    return fmpq(*_DIGITS.exp(to_decimal(x)).as_integer_ratio()) if x < 921 else INFINITE


def log(x: fmpq) -> fmpq:
    return fmpq(*_DIGITS.ln(to_decimal(x)).as_integer_ratio()) if x > 0 else -INFINITE


def softplus(x: fmpq) -> fmpq:
    """log(1 + exp(x)), to at least 30 digits."""
    small = exp(-abs(x))
    return max(x, fmpq(0)) + (small if small < fmpq(1, 10**30) else log(1 + small))


def to_decimal(x: Any) -> Decimal:
    return _DIGITS.divide(int(x.numerator), int(x.denominator))
