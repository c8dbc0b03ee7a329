"""Make the mesh tracker take two people for each other, after it has watched them and before their series."""

import itertools

import numpy as np

from hmstore.tracking.identity import naming
from hmstore.tracking.mesh import tracker
from hmstore.tracking.mesh.trail import Trail


class Exchanging:
    """Stands in for `tracking.track`. It watches a video once, and breaks its trails at both edges."""

    def __init__(self):
        self.watched, self.stretch, self.is_wrong = {}, (0, 0), False

    def __call__(self, path, people, *, fov, **_):
        if path.name not in self.watched:
            self.watched[path.name] = tracker.observe(path, len(people), np.inf)
        company = self.watched[path.name]
        first, stop = np.searchsorted(company.setting.time, np.subtract(self.stretch, 1e-6)).tolist()
        names, chosen = list(people), {name: [] for name in people}
        for name, trails in naming.assign(company, people).items():
            for piece in (piece for trail in trails for piece in _pieces(trail, [first, stop])):
                is_exchanged = self.is_wrong and first <= piece.start < stop
                chosen[names[1 - names.index(name)] if is_exchanged else name].append(piece)
        chosen = {name: sorted(trails, key=lambda trail: trail.start) for name, trails in chosen.items()}
        return tracker.series(company, chosen, fov)


def _pieces(trail, edges):
    cuts = [0, *(edge - trail.start for edge in edges if trail.start < edge < trail.stop), len(trail)]
    for first, stop in itertools.pairwise(cuts):
        sightings = trail.sightings.copy()
        sightings["at"] -= first
        kept = (sightings["at"] >= 0) & (sightings["at"] < stop - first)
        if kept.any():
            piece = Trail(trail.start + first, 0)
            piece.forget()
            piece._steps.extend(trail.steps[first:stop])
            piece._sightings.extend(sightings[kept])
            piece._meshes.extend(trail.meshes[kept[sightings["meshed"]]])
            yield piece
