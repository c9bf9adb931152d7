"""AnnData, MuData, DataFrames and arrays in; results out. This layer owns every key name."""
