"""What the package offers to programs, and the command line is built on. See docs/python.md."""
