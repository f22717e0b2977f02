"""Work that depends on where an array is, host or device: moving it, and copying a constant."""
