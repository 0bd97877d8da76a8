"""Drawing code. Results import it inside their `plot` methods."""
