"""Decision logs: the type, our Parquet format, and users' own tables."""
