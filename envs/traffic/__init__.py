"""The intersection: one task over two simulators."""
