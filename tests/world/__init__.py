"""The throwaway machine that the end-to-end tests run on. README.md shows how to use it."""
