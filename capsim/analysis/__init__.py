"""What records show: statistics, the frontier and the verdict. It runs nothing."""
