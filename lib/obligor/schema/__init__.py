"""What each raw column means. Training settles it, and every scoring path reads by it.

`core.grammar` says how values are written, `census` finds the spellings in a column,
`settling` chooses the one reading that fits them, `columns` records it, and `parser` writes it as
SQL for Spark or DuckDB.
"""
