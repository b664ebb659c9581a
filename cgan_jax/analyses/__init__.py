"""Air-quality analyses. They use the engine, which never imports them."""
