"""Files and DataFrames as streams of transactions."""
