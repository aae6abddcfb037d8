"""From raw sources to one prepared table: reading, joins, derived columns, exclusions and samples."""
