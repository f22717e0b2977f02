"""Arrays of other libraries, which may lie on a GPU: moving them, and copying them safely."""
