"""The report: findings, figures and the page, from the tables alone."""
