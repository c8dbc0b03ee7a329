"""The methods paragraph of a couples study, from the record of what ran."""

import hmstore
from hmstore import ops, phrases
from hmstore.analyses import checks, sources
from hmstore.analyses.couples.design import Design
from hmstore.analyses.couples.fitting import Fitted
from hmstore.analyses.prediction import classifiers, clusters, evidence, ridge
from hmstore.analyses.prediction.features import SHARES, listed_ks

_MODELS = {
    "M1": "one codebook for all axes joined",
    "M2": "a codebook per axis",
    "M3": "a codebook per axis and spouse",
}


def paragraph(ran: Fitted, compared: list[str]) -> str:
    """`compared` says which of "models", "features" and "spouses" were tested against each other."""
    design, rotation = ran.design, any(ops.axes_of(book.dataset) for book in ran.codebooks.values())
    sentences = [
        f"We analysed {ran.head_count} with hmstore {hmstore.__version__}, following Xiao, Georgiou, "
        "Baucom and Narayanan's power-spectral analysis of head motion.",
        *sources.selection(ran.cohort.store),
        ran.cohort.methods(),
        design.windowed[0].methods([each.feature for each in design.windowed], rotation=rotation),
        _codebooks(ran),
        _classifier(design),
        *sources.corrections(ran.cohort.store, design.extra),
        _paper_tests(design, compared) if design.paper else _tests(ran, compared),
        checks.methods([question.checks for question in ran.questions]),
    ]
    if adjusted := [f"{each.adjusted_for}, for {each.name}" for each in ran.questions if each.adjusted_for]:
        sentences.append(f"These were held fixed in each fold and test: {'; '.join(adjusted)}.")
    return " ".join(filter(None, dict.fromkeys(sentences)))


def _codebooks(ran: Fitted) -> str:
    design, no_middle = ran.design, not all(split.has_middle for split in ran.splits)
    runs = "best of five runs" if design.paper else "one run each"
    return (
        f"For each spouse and code ({', '.join(ran.codes)}), sessions were split by the raters' mean "
        "score into the bottom quarter, the middle and the top quarter, keeping equal scores together. "
        f"Codebooks were fitted by k-means (K = {listed_ks(design.ks)}; {runs}; seed {design.seed}) to "
        f"{'an even sample of ' if ran.thinned else ''}the standardised windows of the middle sessions"
        f"{' (or of all, where ties left no middle)' if no_middle else ''}, as "
        f"{phrases.joined(f'{name} ({_MODELS[name]})' for name in design.models)}."
    )


def _classifier(design: Design) -> str:
    joined = f", joined by {' and '.join(f'`{name}`' for name in design.extra)}" if design.extra else ""
    unit = "session" if design.paper else design.group
    chosen = ", with an inner level of the same kind that chose K" if design.paper and design.ks[1:] else ""
    model = classifiers.describe(design.classifier, ridge.ALPHA if design.paper else evidence.ALPHA)
    features = "counts of each person's cluster labels" if design.paper else "shares"
    validated = (
        f"Top was told from bottom by {model} on the standardised {features}{joined}. Balanced "
        f"accuracy was estimated by leaving out one {unit} at a time{chosen}. The score itself was "
        "predicted in all sessions by ridge regression with the same folds."
    )
    if design.paper:
        return validated
    pooled = " The answer for a spouse and code was that regression on all models and features together."
    return f"{SHARES} {validated}{pooled if design.cells_each > 1 else ''}"


def _tests(ran: Fitted, compared: list[str]) -> str:
    design, sentences = ran.design, ["Accuracies and regressions were not tested."]
    if design.permutations:
        sentences = [evidence.methods(design.permutations), _correction(len(ran.questions), len(ran.cells))]
    sentences.append(f"Clusters were described at K = {clusters.described_k(design.ks)}. {clusters.METHODS}")
    if compared:
        sentences.append(
            f"Mean accuracies were compared between {phrases.joined(compared)} by t-tests with a "
            "variance that was clustered by group and scaled up for the folds' overlap."
        )
    return " ".join(filter(None, sentences))


def _correction(answers: int, cells: int) -> str:
    families = [f"the {answers} answers"] if answers > 1 else []
    families += [f"the {cells} {name}" for name in ("accuracies", "regressions") if cells > 1]
    return f"Holm's correction ran separately over {phrases.joined(families)}." if families else ""


def _paper_tests(design: Design, compared: list[str]) -> str:
    tests = ["accuracies were tested by a binomial test", "clusters' counts by a one-way ANOVA"]
    if compared:
        tests.append(f"differences between {phrases.joined(compared)} by paired t-tests over cells")
    permuted = f" Regressions were tested by at least {design.permutations:,} permutations of the scores."
    return (
        f"As in the paper, {phrases.joined(tests)}, with no correction. These treat a couple's sessions "
        f"as independent, and overstate both accuracy and significance."
        f"{permuted if design.permutations else ''}"
    )
