"""The training methods. `registry.py` lists them."""
