"""Methods of series, which generate each hour from the hours before, and the built-in one among them."""
