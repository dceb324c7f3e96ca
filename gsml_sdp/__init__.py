"""Convex Mahalanobis metric learning, with a duality gap on every answer."""

import pkgutil

import lazy_loader

import gsml_solvers  # noqa: F401  (keeps alive the import paths that old pickles name)

# The names in __init__.pyi load on first use, so importing this costs neither CVXPY nor Numba.
__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)

# Without the modules, or `import *` would hide Python's own `io`.
__all__ = sorted(set(_names) - {module.name for module in pkgutil.iter_modules(__path__)})
