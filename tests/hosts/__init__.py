"""Runs the product on other kinds of host, each made inside the test world."""
