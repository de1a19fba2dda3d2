"""A module for each job: flags in, a library call, Rich out."""
