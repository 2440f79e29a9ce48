"""The few general programs that all array functions are made of."""
