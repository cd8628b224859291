"""The pages that a user reads: a run's report, the labelling page, and the benchmark's plots."""
