"""What a problem is, how an answer is certified, and the loop around every solver."""
