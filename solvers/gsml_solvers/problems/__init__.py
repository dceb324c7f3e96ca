"""The problems whose objective is not a sum of losses of <A_t, W>. Each has its own bounds."""
