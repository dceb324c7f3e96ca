"""The atoms that can be read: one entry each in `ATOMS`, from which the docs take their list.

An entry takes the program, CVXPY's node and the node's arguments as rows. It returns the node as
rows too, in which a concave atom is the negative of a convex function.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from gsml_sdp.parts.losses import LOSSES
from gsml_sdp.parts.losses.absolute import Absolute
from gsml_sdp.parts.losses.grouped import Largest, Length, LogSumExp
from gsml_sdp.parts.losses.huber import Huber
from gsml_sdp.parts.losses.negative_log import NegativeLog
from gsml_sdp.parts.losses.negative_root import NegativeRoot
from gsml_sdp.parts.penalties.norms import Nuclear
from gsml_sdp.programs.affine import Affine
from gsml_sdp.programs.expressions import value_of
from gsml_sdp.programs.program import Function, Program, Unread, side_of, symmetrised
from gsml_solvers.core.loss import Loss
from gsml_solvers.core.penalty import AsLoss, Form, Penalty


def each(loss: Loss, **traits: Any) -> Function:
    return Function(lambda _: loss, **traits)


def _of_matrix(penalty: Penalty) -> Function:
    return Function(lambda sizes: AsLoss(penalty, (round(sizes[0] ** 0.5),) * 2))


HINGE = each(LOSSES["hinge"], slope=-1, degree=1, pieces=(-1, 0), centre=1)  # [-z]+
SQUARED_HINGE = each(LOSSES["squared_hinge"], slope=-1, degree=2, centre=1, factor=2)
EXPONENTIAL = each(LOSSES["exponential"], slope=-1)  # exp(-z)
LOGISTIC = each(LOSSES["logistic"], slope=-1)
NEGATIVE_ROOT = each(NegativeRoot(), slope=-1, degree=0.5)
NEGATIVE_LOG = each(NegativeLog(), slope=-1)
ABSOLUTE = each(Absolute(), degree=1, pieces=(-1, 1))
SQUARE = each(Huber(), degree=2)
LARGEST = Function(Largest, slope=1, pieces=(1,))
LOG_SUM_EXP = Function(LogSumExp, slope=1)
LENGTH = Function(Length)
NUCLEAR = _of_matrix(Nuclear())
NEGATIVE_LOG_DET = _of_matrix(Form(barrier=1.0))

# outer(inner(z)), where that is a function of the same rows.
COMPOSITIONS = {
    (SQUARE, HINGE): SQUARED_HINGE,
    (SQUARE, ABSOLUTE): SQUARE,
    (SQUARE, LENGTH): SQUARE,
    **{(ABSOLUTE, inner): inner for inner in (HINGE, ABSOLUTE, LENGTH)},
}

Reading = Callable[..., Affine]


def _entrywise(function: Function, inside: int = 1, outside: int = 1) -> Reading:
    """outside * function(inside * z)."""
    return lambda program, node, z: program.apply(function, z * inside, node) * outside


def _along_axis(node: Any) -> Any:
    """For each entry of an atom with an axis, the rows of its argument that it is made of."""
    places = np.arange(node.args[0].size).reshape(node.args[0].shape)
    axes = range(places.ndim) if node.axis is None else np.atleast_1d(node.axis)
    return np.moveaxis(places, list(axes), range(-len(axes), 0)).reshape(node.size, -1)


def summed(node: Any, z: Affine) -> Affine:
    groups, targets = _along_axis(node), np.empty(len(z), np.intp)
    targets[groups] = np.arange(len(groups))[:, None]
    return z.summed(targets, len(groups))


def _grouped(function: Function, sign: int = 1) -> Reading:
    """sign * function(sign * z), along the node's axis."""

    def read(program: Program, node: Any, z: Affine) -> Affine:
        groups = _along_axis(node)
        sizes = np.full(len(groups), groups.shape[1])
        return program.apply(function, z[groups.ravel()] * sign, node, sizes) * sign

    return read


def _extreme(sign: int) -> Reading:
    """The largest of the arguments, entry by entry; or the least. Beside a constant, a hinge."""

    def read(program: Program, node: Any, *arguments: Affine) -> Affine:
        first, *others = sorted((z * sign for z in arguments), key=lambda z: len(z.rows))
        if len(others) == 1 and not len(first.rows):
            return (first + program.apply(HINGE, first - others[0], node)) * sign
        order = np.arange(len(arguments) * node.size).reshape(-1, node.size).T.ravel()
        sizes = np.full(node.size, len(arguments))
        return program.apply(LARGEST, Affine.stack([first, *others])[order], node, sizes) * sign

    return read


def _power(program: Program, node: Any, z: Affine) -> Affine:
    match float(value_of(node.p)):
        case 1:
            return z
        case 2:
            return program.apply(SQUARE, z, node)
        case 0.5:
            return program.apply(NEGATIVE_ROOT, z, node) * -1
    raise Unread(node, "the powers that can be read are 1/2, 1 and 2")


@cache
def _huber_of_width(width: float) -> Function:
    return each(Huber(width))


def _huber(program: Program, node: Any, z: Affine) -> Affine:
    return program.apply(_huber_of_width(float(value_of(node.M))), z, node)


def _sum_squares(program: Program, node: Any, z: Affine, divisor: Affine) -> Affine:
    if len(divisor.rows) or not divisor.offsets[0] > 0:
        raise Unread(node, "its divisor is not a positive constant")
    return summed(node, program.apply(SQUARE, z, node)) * (1 / divisor.offsets[0])


def _norm1(program: Program, node: Any, z: Affine) -> Affine:
    return summed(node, program.apply(ABSOLUTE, z, node))


def _norm2(program: Program, node: Any, z: Affine) -> Affine:
    if node.p != 2:
        raise Unread(node, "the p-norms that can be read have p = 1, 2 or inf")
    return _grouped(LENGTH)(program, node, z)


def _norm_inf(program: Program, node: Any, z: Affine) -> Affine:
    return _grouped(LARGEST)(program, node, program.apply(ABSOLUTE, z, node))


def _nuclear(program: Program, node: Any, z: Affine) -> Affine:
    if node.args[0].shape != (side_of(z),) * 2:
        raise Unread(node, "its matrix is not square")
    return program.apply(NUCLEAR, z, node, [len(z)])


def _log_det(program: Program, node: Any, z: Affine) -> Affine:
    program.definite.append((z := symmetrised(z), None))
    return program.apply(NEGATIVE_LOG_DET, z, node, [len(z)]) * -1


@dataclass(frozen=True)
class Atom:
    written: str  # as users write it
    classes: str  # of CVXPY's nodes, in the versions that we support
    read: Reading


ATOMS = (
    Atom("`pos`, `maximum`", "maximum", _extreme(1)),
    Atom("`neg`, `minimum`", "minimum", _extreme(-1)),
    Atom("`abs`", "abs", _entrywise(ABSOLUTE)),
    Atom("`square`, `sqrt`, `power` with 1/2, 1 or 2", "Power PowerApprox", _power),
    Atom("`huber`", "huber HuberAtom", _huber),
    Atom("`logistic`", "logistic", _entrywise(LOGISTIC, inside=-1)),
    Atom("`exp`", "exp", _entrywise(EXPONENTIAL, inside=-1)),
    Atom("`log`", "log", _entrywise(NEGATIVE_LOG, outside=-1)),
    Atom("`max`, whole or along an axis", "max", _grouped(LARGEST)),
    Atom("`min`, whole or along an axis", "min", _grouped(LARGEST, -1)),
    Atom("`log_sum_exp`, whole or along an axis", "log_sum_exp", _grouped(LOG_SUM_EXP)),
    Atom("`sum_squares`", "quad_over_lin", _sum_squares),
    Atom("`norm1`", "norm1", _norm1),
    Atom('`norm(x)`, `norm(W, "fro")`, `mixed_norm(W, 2, 1)`', "Pnorm PnormApprox", _norm2),
    Atom("`norm_inf`", "norm_inf", _norm_inf),
    Atom('`norm(W, "nuc")`', "normNuc", _nuclear),
    Atom("`log_det`", "log_det", _log_det),
)
BY_CLASS = {name: atom for atom in ATOMS for name in atom.classes.split()}
