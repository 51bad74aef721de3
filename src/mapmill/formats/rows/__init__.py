"""Rows with named columns, as CSV, JSON Lines and Parquet have them."""
