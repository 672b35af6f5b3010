"""The public functions. Each offline command is a thin call of one."""
