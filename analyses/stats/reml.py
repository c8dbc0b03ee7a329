"""Fit a linear mixed model by restricted maximum likelihood.

The fixed effects and the noise follow in closed form from the random effects' covariance, so only that is
searched for: as a triangular root, in units of the noise (Bates et al., 2015, doi:10.18637/jss.v067.i01). A
root can be singular, as the covariance often is with few subjects.
"""

from dataclasses import dataclass

import numpy as np
from scipy import optimize

from hmstore.analyses.stats.means import ROUNDING
from hmstore.analyses.stats.robust import totals
from hmstore.schema import Array

#: Subjects then differ by 80,000 times the noise. Beyond that, the noise would be lost in rounding.
_FURTHEST = 12
_SUBJECTS_AND_EFFECTS = ([0, 1], [0, 1])


@dataclass(frozen=True)
class Fit:
    estimates: Array
    errors: Array
    #: The covariance of the random effects, and the variance that is left.
    between: Array
    noise: float


def fit(y: Array, design: Array, random: Array, subject: Array) -> Fit:
    """`design` and `random` have a column for each effect, and `subject` numbers the subjects from 0."""
    # On an orthonormal basis, a large mean or a slope in small units costs no precision.
    basis, triangle = np.linalg.qr(np.column_stack([design, y]))
    own, reached = _by_subject(basis, random, subject)
    beyond = np.eye(len(triangle)) - np.tensordot(reached, reached, _SUBJECTS_AND_EFFECTS)
    size, df = random.shape[1], len(y) - design.shape[1]
    lower = np.tril_indices(size)

    def weighted(parameters: Array) -> tuple[Array, Array, float]:
        """The root, the basis's products under the rows' inverse covariance, and its log determinant."""
        root = np.zeros((size, size))
        # Plain near zero, and logarithmic where subjects differ by far more than the noise.
        root[lower] = np.sinh(parameters.clip(-_FURTHEST, _FURTHEST))
        inner = np.eye(size) + (own @ root) @ (own @ root).mT
        within_reach = np.tensordot(reached, np.linalg.solve(inner, reached), _SUBJECTS_AND_EFFECTS)
        return root, beyond + within_reach, np.linalg.slogdet(inner)[1].sum()

    def deviance(parameters: Array) -> float:
        _, products, of_rows = weighted(parameters)
        of_design, of_both = (np.linalg.slogdet(part)[1] for part in (products[:-1, :-1], products))
        return float(of_rows + of_design + df * (of_both - of_design))

    root, products, _ = weighted(optimize.minimize(deviance, np.eye(size)[lower], jac="3-point").x)
    inverse, back = np.linalg.inv(products[:-1, :-1]), np.linalg.inv(triangle[:-1, :-1])
    slopes = inverse @ products[:-1, -1]
    noise = triangle[-1, -1] ** 2 * (products[-1, -1] - slopes @ products[:-1, -1]) / df
    estimates = back @ (triangle[:-1, -1] + triangle[-1, -1] * slopes)
    return Fit(estimates, np.sqrt(noise * np.diag(back @ inverse @ back.T)), noise * root @ root.T, noise)


def _by_subject(basis: Array, random: Array, subject: Array) -> tuple[Array, Array]:
    """`random` and `basis` as (subject, direction, column), in the directions that its effects can take."""
    own, crossed = (totals(random[:, :, None] * other[:, None, :], subject) for other in (random, basis))
    squares, directions = np.linalg.eigh(own)
    is_taken = squares > ROUNDING * squares[:, -1:]
    lengths = np.sqrt(np.where(is_taken, squares, np.inf))[..., None]
    return directions.mT @ own / lengths, directions.mT @ crossed / lengths
