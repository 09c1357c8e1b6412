"""What each variant of a kernel costs on an architecture, from its compiler and with no GPU."""
