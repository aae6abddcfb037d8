"""The Spark session, tables that serve fits, and the base of every `pyspark.ml` stage."""
