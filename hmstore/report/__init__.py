"""What is handed to colleagues: the HTML report, its figures, and the review page as a folder."""

from hmstore.report.document import write_report
from hmstore.report.plots import plot_coverage, plot_rms, plot_spectra, plot_timeline, plot_trace
from hmstore.review import write_review

__all__ = [
    "plot_coverage",
    "plot_rms",
    "plot_spectra",
    "plot_timeline",
    "plot_trace",
    "write_report",
    "write_review",
]
