"""NumPy arrays of FLINT's rational numbers."""

from fractions import Fraction
from typing import Any

import numpy as np
from flint import fmpq, fmpq_mat
from numpy.typing import ArrayLike, NDArray

from gsml_sdp.checks import Array

Rationals = NDArray[Any]


def number(value: float) -> fmpq:
    return fmpq(*float(value).as_integer_ratio())


def exact(floats: ArrayLike) -> Rationals:
    return np.frompyfunc(number, 1, 1)(np.asarray(floats, dtype=float))


def fraction(value: Any) -> Fraction:
    return Fraction(int(value.numerator), int(value.denominator))


def fractions(values: Rationals) -> NDArray[Any]:
    return np.frompyfunc(fraction, 1, 1)(values)


def in_floats(*matrices: Rationals) -> tuple[fmpq, list[Array]]:
    """A unit, and the matrices as rounded multiples of its square, which cannot overflow."""
    largest = fraction(max(np.abs(matrix).max() for matrix in matrices))
    unit = fmpq(2) ** ((largest.numerator.bit_length() - largest.denominator.bit_length()) // 2)
    return unit, [fractions(matrix / unit**2).astype(float) for matrix in matrices]


def product(left: Rationals, right: Rationals) -> Rationals:
    entries = (_matrix(left) * _matrix(right)).entries()
    return np.array(entries, dtype=object).reshape(len(left), right.shape[1])


def gram(rows: Rationals) -> Rationals:
    """R'R, which is PSD whatever R is."""
    return product(rows.T, rows)


def inverse(matrix: Rationals) -> Rationals:
    return np.array(_matrix(matrix).inv().tolist(), dtype=object)


def determinant(matrix: Rationals) -> fmpq:
    return _matrix(matrix).det()


def is_psd(matrix: Rationals) -> bool:
    """A symmetric M is PSD just if det(xI + M) has no negative coefficient, so no root x > 0."""
    return all(coefficient >= 0 for coefficient in _matrix(-matrix).charpoly().coeffs())


def _matrix(values: Rationals) -> fmpq_mat:
    return fmpq_mat(len(values), values.shape[1], values.ravel().tolist())
