"""Scoring finished models. Labels that only score a run come here, and nowhere else."""
