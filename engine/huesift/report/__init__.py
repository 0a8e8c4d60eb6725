"""The HTML report: one offline file that shows groups or search results."""
