"""Methods that generate a series, each hour from the state that the hours before have left."""
