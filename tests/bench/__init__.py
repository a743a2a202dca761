"""Measures lychgate beside its peers, in the lab. Each file in rows/ is one kind of work."""
