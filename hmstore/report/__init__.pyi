from .document import write_report as write_report
from .plots import plot_coverage as plot_coverage
from .plots import plot_rms as plot_rms
from .plots import plot_spectra as plot_spectra
from .plots import plot_timeline as plot_timeline
from .plots import plot_trace as plot_trace
from .review import write_review as write_review
