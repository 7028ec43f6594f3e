"""The HTML report, and the templates that the platform's pages share with it."""

from hajer.review.html.environment import assets, make_environment
from hajer.review.html.report import render_html

__all__ = ["assets", "make_environment", "render_html"]
