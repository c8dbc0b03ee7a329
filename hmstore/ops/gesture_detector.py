"""Learn one label from coded heads."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hmstore.ops.event_agreement import agreement, joined
from hmstore.ops.gesture_features import Head, local_mean
from hmstore.ops.masks import event_runs
from hmstore.schema import Array

FOLDS = 5
#: A detector's `source` when it judges every moment. Any other is the axis whose built-in gestures it judges.
MOMENTS = -1
#: A corpus with more moments than this is trained on every second one, or every third, and so on.
_MAX_MOMENTS = 30_000
#: scikit-learn's C. Neighbouring moments say much the same, so the penalty is strong.
_MOMENTS_C, _GESTURES_C = 0.03, 0.003
#: The SD in seconds by which the moments' scores are smoothed.
_SMOOTHING = 0.1
#: No event that is made of moments is shorter than this share of the coded ones' median length.
_SHORTEST = 1 / 3
#: The thresholds that are tried mark these multiples of the time that the coders marked.
_MARKED = np.geomspace(1 / 3, 3, 25)
#: Moments have ten times the weights and carry over worse to new people, so they must lead by this factor.
_CLEARLY = 1.1
#: A few verdicts suggest a sifting that loses real gestures, so theirs must pass a test at this level.
_CHANCE = 0.05
#: Spot checks hide those false alarms of moments that lie in unjudged detections. So moments need this many
#: events, unless the built-in gesture finds under this share of them.
_MANY, _HARDLY = 50, 0.25
#: A threshold that every score passes, and that JSON can hold.
_ALL = -1e9


@dataclass(frozen=True)
class Example:
    """A head, its coders' marks for one label as 1, 0 or NaN, and its group."""

    head: Head
    coded: Array
    group: str
    #: Whether the marks come from verdicts on some of the detections, and not from coding.
    is_spot_checked: bool = False


@dataclass(frozen=True)
class Detector:
    """A logistic regression, and how its scores become events. `shortest` is in seconds."""

    source: int
    weights: Array
    bias: float
    threshold: float = 0.0
    shortest: float = 0.0

    def mark(self, head: Head) -> Array:
        return self.decide(self.score(head), head.fps)

    def score(self, head: Head) -> Array:
        """Each frame's log odds; NaN where untracked."""
        scores = np.full(len(head.tracked), -np.inf)
        if self.source != MOMENTS:
            odds = head.postures[self.source] @ self.weights + self.bias
            for (start, stop), own in zip(head.spans[self.source], odds, strict=True):
                scores[start:stop] = own
        elif len(head.at):
            scores = np.interp(np.arange(len(scores)), head.at, head.moments @ self.weights + self.bias)
            scores = local_mean(np.where(head.tracked, scores, np.nan), _SMOOTHING, head.fps)
        return np.where(head.tracked, scores, np.nan)

    def decide(self, scores: Array, fps: float) -> Array:
        marks = np.where(np.isnan(scores), np.nan, scores > self.threshold).astype(np.float32)
        starts, stops = event_runs(marks, fps)
        short = stops - starts < self.shortest * fps
        for start, stop in zip(starts[short], stops[short], strict=True):
            marks[start:stop] *= 0
        return marks


def learn(examples: Sequence[Example]) -> Detector:
    """The better of two detectors: one of moments, and one that sifts the nearest built-in gesture.

    Which it is, and its threshold, are settled on groups that its weights have not seen, or within a single
    group, on such recordings.
    """
    fps, coded = examples[0].head.fps, joined([each.coded for each in examples], examples[0].head.fps)
    starts, stops = event_runs(coded, fps)
    shortest = _SHORTEST * float(np.median(stops - starts)) / fps if len(starts) else 0.0
    if len({each.group for each in examples}) == 1:
        examples = [replace(each, group=str(n)) for n, each in enumerate(examples)]
    built_in = nearest_built_in(examples)[1]
    sifting_merit, sifting = _tuned(examples, built_in.source, 0.0, coded)
    if any(each.is_spot_checked for each in examples):
        sifting = sifting if _can_sift(examples, built_in.source) else built_in
        recall = agreement(joined([built_in.mark(each.head) for each in examples], fps), coded, fps)["recall"]
        if len(starts) < _MANY and recall >= _HARDLY:
            return sifting
    merit, of_moments = _tuned(examples, MOMENTS, shortest, coded)
    return of_moments if merit > _CLEARLY * sifting_merit else sifting


def nearest_built_in(examples: Sequence[Example]) -> tuple[float, Detector]:
    """The best kappa of a built-in gesture, and a detector that passes all of that gesture."""
    head, found = examples[0].head, []
    coded = joined([each.coded for each in examples], head.fps)
    for axis, postures in enumerate(head.postures):
        detector = Detector(axis, np.zeros(postures.shape[1]), 0.0, _ALL)
        marks = joined([detector.mark(each.head) for each in examples], head.fps)
        found.append((float(np.nan_to_num(agreement(marks, coded, head.fps)["kappa"])), detector))
    return max(found, key=lambda pair: pair[0])


def splits(examples: Sequence[Example]) -> Iterator[tuple[list[Example], list[int]]]:
    """Each fold's training examples, and the places of the rest. Groups' coded time is dealt out evenly."""
    sizes: dict[str, float] = {}
    for each in examples:
        sizes[each.group] = sizes.get(each.group, 0) + np.nansum(each.coded)
    ranked = sorted(sizes, key=lambda group: (-sizes[group], group))
    for fold in range(min(FOLDS, len(ranked))):
        held = set(ranked[fold::FOLDS])
        rest = [each for each in examples if each.group not in held]
        yield rest, [n for n, each in enumerate(examples) if each.group in held]


def _tuned(examples: Sequence[Example], source: int, shortest: float, coded: Array) -> tuple[float, Detector]:
    """A detector with the threshold that has the best held-out F1 plus kappa, and that sum."""
    fps, whole = examples[0].head.fps, _fitted(examples, source)
    own: dict[int, Array] = {}
    for rest, held in splits(examples):
        # With one recording there is nothing else to learn from.
        detector = _fitted(rest, source) if rest else whole
        own |= {n: detector.score(examples[n].head) for n in held}
    scores = joined([own[n] for n in range(len(examples))], fps) + 0 * coded
    unmarked = np.clip(1 - np.nanmean(coded) * _MARKED, 0, 1)
    thresholds = np.unique(np.maximum(np.nanquantile(scores, unmarked, method="lower"), _ALL))
    tried = [replace(whole, threshold=float(threshold), shortest=shortest) for threshold in thresholds]
    found = [agreement(detector.decide(scores, fps), coded, fps) for detector in tried]
    merits = np.nan_to_num([each["f1"] + each["kappa"] for each in found])
    return float(merits.max()), tried[merits.argmax()]


def _can_sift(examples: Sequence[Example], axis: int) -> bool:
    """Whether confirmed gestures score above deleted ones in held-out groups, by more than chance."""
    from scipy.stats import mannwhitneyu

    scores, hits = [np.empty(0)], [np.empty(0)]
    for rest, held in splits(examples):
        if rest:
            detector = _fitted(rest, axis)
            scores += [examples[n].head.postures[axis] @ detector.weights + detector.bias for n in held]
            hits += [_hits(examples[n], axis) for n in held]
    confirmed, deleted = (np.concatenate(scores)[np.concatenate(hits) == value] for value in (1, 0))
    if not len(confirmed) or not len(deleted):
        return False
    return bool(mannwhitneyu(confirmed, deleted, alternative="greater").pvalue < _CHANCE)


def _fitted(examples: Sequence[Example], source: int) -> Detector:
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import StandardScaler

    if source == MOMENTS:
        features, marks = _sampled_moments(examples)
    else:
        features = np.concatenate([each.head.postures[source] for each in examples])
        marks = np.concatenate([_hits(each, source) for each in examples])
    features, marks = features[~np.isnan(marks)].astype(float), marks[~np.isnan(marks)]
    if len(np.unique(marks)) < 2:
        return Detector(source, np.zeros(features.shape[1]), 0.0)
    scaler = StandardScaler().fit(features)
    penalty = _MOMENTS_C if source == MOMENTS else _GESTURES_C
    fit = LogisticRegression(C=penalty, class_weight="balanced", solver="newton-cholesky")
    fit.fit(scaler.transform(features), marks)
    weights = fit.coef_[0] / scaler.scale_
    return Detector(source, weights, float(fit.intercept_[0] - weights @ scaler.mean_))


def _sampled_moments(examples: Sequence[Example]) -> tuple[Array, Array]:
    """Marked and unmarked moments are thinned apart, so that a rare label keeps all of its own."""
    marks = [each.coded[each.head.at] for each in examples]
    features, classes = [], []
    for value in (0, 1):
        places = [np.flatnonzero(own == value) for own in marks]
        every = 1 + 2 * sum(map(len, places)) // _MAX_MOMENTS
        rows = [each.head.moments[own[::every]] for each, own in zip(examples, places, strict=True)]
        features += rows
        classes.append(np.full(sum(map(len, rows)), value))
    return np.concatenate(features), np.concatenate(classes)


def _hits(example: Example, axis: int) -> Array:
    """Whether the coders marked any of each built-in gesture about an axis."""
    parts = [example.coded[start:stop] for start, stop in example.head.spans[axis]]
    return np.array([np.nan if np.isnan(part).all() else np.nanmax(part) for part in parts], float)
