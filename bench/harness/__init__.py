"""What every family's benchmarks share. `row.Row` shows how a row is written."""
