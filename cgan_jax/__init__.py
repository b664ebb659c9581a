"""Learn a station's hourly record, and generate days and years. docs/reference/python.md has the public names.

`__init__.pyi` lists them. Each is imported on first use, so that the help, `inspect` and `assess` start without JAX.
"""

import lazy_loader

__version__ = "0.4.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
