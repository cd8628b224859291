"""The paper's studies, and ours, over the domains in a folder."""
