"""The steps that commands are made of, each of which joins a few of the packages below."""
