"""Read and write tables: delimited text, Parquet and workbooks."""
