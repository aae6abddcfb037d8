"""What every layer shares: blocks of rows, passes over them, saved JSON, paths and progress."""
