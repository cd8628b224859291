"""Configs, run folders and the jobs that the commands run."""
