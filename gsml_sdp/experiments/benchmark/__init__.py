"""`gsml bench`: each workload beside its baseline, as a ratio within one run."""

from gsml_sdp.experiments.benchmark.harness import Section, Setup
from gsml_sdp.experiments.benchmark.report import SECTIONS, run_sections, write_report

__all__ = ["SECTIONS", "Section", "Setup", "run_sections", "write_report"]
