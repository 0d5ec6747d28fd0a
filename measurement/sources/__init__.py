"""Finds the user's files and tables, and describes them to dbt."""
