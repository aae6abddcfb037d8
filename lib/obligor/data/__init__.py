"""From raw sources to one prepared table: joins, histories, labels, exclusions and samples."""
