"""Files and tables to DataFrames, with every row accounted for."""
