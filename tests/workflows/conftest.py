from tests.backends.stand_in import ibm  # noqa: F401
from tests.workflows.studies.helpers import inline  # noqa: F401
