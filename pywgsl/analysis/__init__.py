"""Facts about the IR, one kind to a file. Nothing here changes it."""
