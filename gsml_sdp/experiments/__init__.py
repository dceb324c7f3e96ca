"""The experiments behind the reports. The command line is their interface."""
