"""The config: its settings, its files, and the stages that it stands for."""
