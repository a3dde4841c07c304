from tests.backends.stand_in import ibm

__all__ = ["ibm"]
