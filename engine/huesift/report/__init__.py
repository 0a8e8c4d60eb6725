"""The HTML report: one offline file that shows groups or search results."""

from huesift.report.writing import write_dedup_report, write_search_report

__all__ = ["write_dedup_report", "write_search_report"]
