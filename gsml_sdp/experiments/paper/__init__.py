"""The experiment in section 3 of Huang, Ying and Campbell, and its report."""
