"""What every model is: a CVXPY program, and the parts that the same problem is made of."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar, Self

from gsml_sdp import checks
from gsml_sdp.comparisons import AllImpostors, Data, Pairs, Relative
from gsml_sdp.models.formulation import Formulation
from gsml_solvers.core.certificate import Certifiable

if TYPE_CHECKING:
    from gsml_sdp.models.metric import MetricModel


@dataclass(frozen=True, eq=False)
class Model(ABC):
    """An optimisation problem, awaiting its data. `gamma` weighs the regulariser.

    With `formulate` alone it is solved by CVXPY, and unproven. If it also says its `parts`, every
    solver takes it, and the certificate is that of the parts.
    """

    gamma: float = 1.0

    _rank_one: ClassVar[bool] = False  # the program is a relaxation, whose answer is then rounded

    def __post_init__(self) -> None:
        checks.positive_number("gamma", self.gamma)

    def __init_subclass__(cls) -> None:
        """A numerical form or a conditioned program belongs to the methods stated beside it."""

        def depth(name: str) -> int:
            return next(n for n, ancestor in enumerate(cls.__mro__) if name in vars(ancestor))

        for derived in ("_problem", "_conditioned"):
            if min(depth("parts"), depth("formulate")) < depth(derived):
                setattr(cls, derived, vars(Model)[derived])

    @abstractmethod
    def formulate(self, data: Data) -> Formulation:
        """The model's CVXPY program on these comparisons."""

    def parts(self, data: Data) -> tuple[MetricModel, Data]:
        """The same problem as a `MetricModel`, and the comparisons to give it."""
        raise NotImplementedError(f"{type(self).__name__} does not say what parts it is made of")

    def _problem(self, data: Data) -> Certifiable:
        """The numerical form, in the user's coordinates."""
        model, comparisons = self.parts(data)
        if model.parts(comparisons)[0] is not model:  # it named a model that has parts in turn
            return model._problem(comparisons)
        return model._assembled(comparisons, type(self).__name__)

    def _takes_sparse(self, data: Data) -> bool:
        """Whether `_problem` may be given sparse points. If not, they are made dense first."""
        return False

    def _conditioned(self, data: Data, size: float, objective: float) -> Formulation:
        """The program to hand to a conic solver, given the size and objective of a typical W."""
        return self.formulate(data)

    @classmethod
    def _is_its_parts(cls) -> bool:
        """Whether `parts` or `_problem` is stated, by a class whose methods none has replaced."""
        replaced: set[str] = set()
        general = vars(Model)["_problem"]
        for ancestor in cls.__mro__:
            if "parts" in vars(ancestor) or vars(ancestor).get("_problem", general) is not general:
                return ancestor is not Model and not replaced & set(dir(ancestor))
            replaced |= {
                n for n, v in vars(ancestor).items() if hasattr(v, "__get__") and n[:2] != "__"
            }
        return False

    @classmethod
    def _only_weighs_by_gamma(cls) -> bool:
        """Whether a path may change gamma in the parts. A user's may hold it anywhere."""
        stating = next(ancestor for ancestor in cls.__mro__ if "parts" in vars(ancestor))
        return stating.__module__.startswith(f"{__package__}.")

    def _at_gamma(self, gamma: float) -> Self:
        maker = next(ancestor for ancestor in type(self).__mro__ if "__init__" in vars(ancestor))
        if "__dataclass_fields__" not in vars(maker):
            raise TypeError(
                f"{type(self).__name__} has an __init__ of its own, so it cannot be rebuilt at "
                "another gamma; make it a frozen dataclass"
            )
        return replace(self, gamma=gamma)

    def _triplets(self, data: Data) -> Relative:
        return data.to_triplets() if isinstance(data, AllImpostors) else self._relative(data)  # type: ignore[return-value]

    def _relative(self, data: Data) -> Relative | AllImpostors:
        if isinstance(data, Pairs):
            raise TypeError(
                f"{type(self).__name__} needs Triplets, not Pairs; the models that take Pairs are "
                "MetricModel, PairwiseSVMModel, PairMarginModel, XingModel, RCAModel, ITMLModel "
                "and SDMLModel"
            )
        return data
