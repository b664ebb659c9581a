"""Methods that generate a whole window, such as a day, and get series by chaining windows."""
