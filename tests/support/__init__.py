"""Helpers that the tests share. Those of one folder of tests are in a folder of the same name."""
