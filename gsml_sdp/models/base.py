"""What every model is: a CVXPY program, and the parts that the same problem is made of."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import Field, dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

from gsml_sdp import checks
from gsml_sdp.comparisons import AllImpostors, Data, Pairs, Relative
from gsml_sdp.models.formulation import Formulation
from gsml_sdp.models.instance import Instance, Room

if TYPE_CHECKING:
    from gsml_sdp.models.metric import MetricModel


def setting(default: Any, check: Callable[..., Any], **options: Any) -> Any:
    """A model's field, which holds what `check(name, value, **options)` makes of the value given.

    So an array is a copy that the caller cannot change. A default of None is not checked.
    """
    return field(default=default, metadata={"gsml_check": partial(check, **options)})


@dataclass(frozen=True, eq=False)
class Model(ABC):
    """The base class of the models: an optimisation problem that awaits its data.

    A subclass needs only `formulate`. Its program is then read and certified like any other in
    CVXPY. If it also states its `parts`, the certificate is that of the parts, so both must be the
    same problem.

    Parameters
    ----------
    gamma : float, default 1.0
        The weight of the penalty. It is positive, unless a model allows zero.

    Examples
    --------
    >>> import cvxpy as cp
    >>> from gsml_sdp import Triplets, margins, solve
    >>> from gsml_sdp.models import Formulation, Model
    >>> class HardMargin(Model):
    ...     def formulate(self, data):
    ...         W = cp.Variable((data.X.shape[1],) * 2, PSD=True)
    ...         return Formulation(cp.trace(W), {"margin": margins(W, data) >= 1}, W)
    >>> result = solve(HardMargin(), Triplets([[0.0], [1.0], [3.0]], [[0, 1, 2]]))
    >>> result.converged, round(result.objective, 4)
    (True, 0.125)
    """

    gamma: float = 1.0

    _settings: ClassVar[dict[str, Field[Any]]] = {"gamma": setting(1.0, checks.positive_number)}
    _rank_one: ClassVar[bool] = False  # the program is a relaxation, whose answer is then rounded
    _needs_matrices: ClassVar[bool] = False  # D x D ones, even to state the problem
    # A subclass that changes the problem does not inherit these three.
    _is_its_parts: ClassVar[bool] = False
    _gamma_weighs_penalty: ClassVar[bool] = False  # and nothing else, so a path may reweigh it
    _takes_sparse: ClassVar[bool] = False  # if not, sparse points are made dense first

    def __post_init__(self) -> None:
        for name, declared in self._settings.items():
            if (value := getattr(self, name)) is not None or declared.default is not None:
                object.__setattr__(self, name, declared.metadata["gsml_check"](name, value))

    def __init_subclass__(
        cls, gamma_weighs_penalty: bool = False, takes_sparse: bool = False
    ) -> None:
        """A class is certified as its parts if it states them itself, or changes nothing of one
        that does. Any other is known by its program alone."""
        own, (base, *mixins) = vars(cls), cls.__bases__
        # Not read from `fields`, where a subclass that gave a new default would lose the check.
        cls._settings = cls._settings | {
            name: f
            for name, f in own.items()
            if isinstance(f, Field) and "gsml_check" in f.metadata
        }
        states_parts = "parts" in own or "_instance" in own
        methods = (name for name in own if hasattr(own[name], "__get__") and name[:2] != "__")
        if states_parts or mixins or any(hasattr(base, name) for name in methods):
            cls._is_its_parts = states_parts
            cls._gamma_weighs_penalty, cls._takes_sparse = gamma_weighs_penalty, takes_sparse
            for name in {"_instance", "_conditioned"} - set(own):
                setattr(cls, name, vars(Model)[name])

    @abstractmethod
    def formulate(self, data: Data) -> Formulation:
        """Write the model as a CVXPY program.

        Parameters
        ----------
        data : Triplets, Quadruplets or Pairs
            The comparisons.

        Returns
        -------
        Formulation
            The program, with its variables and its constraints by name.

        Examples
        --------
        >>> from gsml_sdp import Triplets
        >>> from gsml_sdp.models import GSMLModel
        >>> data = Triplets([[0.0], [1.0], [3.0]], [[0, 1, 2]])
        >>> list(GSMLModel().formulate(data).constraints)
        ['margin', 'slack', 'psd']
        """

    def parts(self, data: Data) -> tuple[MetricModel, Data]:
        """State the same problem as a loss, a penalty and a cone.

        Parameters
        ----------
        data : Triplets, Quadruplets or Pairs
            The comparisons.

        Returns
        -------
        model : MetricModel
            The composed model.
        comparisons : Triplets, Quadruplets or Pairs
            The comparisons to give it, which need not be `data`.

        Raises
        ------
        NotImplementedError
            If the model states no parts, as `ITMLModel` and `LSMLModel` do not.

        Examples
        --------
        >>> from gsml_sdp import Triplets
        >>> from gsml_sdp.models import SMLModel
        >>> model, _ = SMLModel().parts(Triplets([[0.0], [1.0], [3.0]], [[0, 1, 2]]))
        >>> model.loss, model.penalty, model.cone
        ('hinge', L1(), 'diagonally_dominant')
        """
        raise NotImplementedError(f"{type(self).__name__} does not say what parts it is made of")

    def _instance(self, data: Data, room: Room) -> Instance:
        """The numerical form, in the user's coordinates."""
        model, comparisons = self.parts(data)
        if model.parts(comparisons)[0] is not model:  # it named a model that has parts in turn
            return model._instance(comparisons, room)
        return model._assembled(comparisons, room)

    def _conditioned(self, data: Data, size: float, objective: float) -> Formulation:
        """The program to hand to a conic solver, given the size and objective of a typical W."""
        return self.formulate(data)

    def _at_gamma(self, gamma: float) -> Self:
        maker = next(ancestor for ancestor in type(self).__mro__ if "__init__" in vars(ancestor))
        if "__dataclass_fields__" not in vars(maker):
            raise TypeError(
                f"{type(self).__name__} has an __init__ of its own, so it cannot be rebuilt at "
                "another gamma; make it a frozen dataclass"
            )
        return replace(self, gamma=gamma)

    def _refuse_margins(self, data: Relative | Pairs) -> None:
        if (data.margins != 1).any():
            raise ValueError(f"{type(self).__name__} takes no margins: its problem has none")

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
