"""The HTML report: one offline file that shows groups, search results or flagged images."""

from huesift.report.writing import Query, write_dedup_report, write_gallery, write_search_report

__all__ = ["Query", "write_dedup_report", "write_gallery", "write_search_report"]
