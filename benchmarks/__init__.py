"""Speed and memory beside our peers. `make bench` runs them all."""
