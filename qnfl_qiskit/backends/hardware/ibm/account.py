"""Choosing the instance that pays and the device that runs. Call these through `call_ibm`."""

from typing import Any

from qiskit.providers.exceptions import QiskitBackendNotFoundError
from qiskit_ibm_runtime import IBMBackend, QiskitRuntimeService

from qnfl_qiskit.backends.entries import IbmEntry
from qnfl_qiskit.backends.hardware.provider import Destination, PassingFault
from qnfl_qiskit.support.errors import InputError


def sign_in(
    entry: IbmEntry, earlier: Destination | None
) -> tuple[QiskitRuntimeService, dict[str, Any]]:
    """Return the service on the named instance, or else on a free one, and that instance."""
    service = QiskitRuntimeService(name=entry.account, instance=entry.instance)
    crn = _named_instance(service) or _free_instance(service, earlier)
    # Bound to one CRN, the client cannot wander to another instance.
    return QiskitRuntimeService(name=entry.account, instance=crn), paying_instance(service, crn)


def find_device(service: QiskitRuntimeService, name: str | None) -> IBMBackend:
    """Return the named device, or else the least busy one."""
    try:
        return service.backend(name) if name else service.least_busy()
    except QiskitBackendNotFoundError:
        offered = [backend.name for backend in service.backends()]
    if name and offered and name not in offered:
        raise InputError(f"The instance has no device {name!r}. It has: {', '.join(offered)}.")
    # The client reports a failed request in the same way.
    raise PassingFault("IBM lists no working device for the instance")


def paying_instance(service: QiskitRuntimeService, crn: str) -> dict[str, Any]:
    """Return the instance that jobs are charged to, if it is named or free."""
    instance = next(each for each in service.instances() if each["crn"] == crn)
    if _named_instance(service) is None and not _is_free(instance):
        _require_plans(service, [instance])
        raise InputError(
            f"The jobs would run on the instance {instance['name']} ({instance['plan']} "
            "plan), which is not free and was not named. Nothing was sent. To pay there, create "
            "the service with QiskitRuntimeService(instance=...)."
        )
    return instance


def _named_instance(service: QiskitRuntimeService) -> str | None:
    return service.active_account().get("instance")


def _free_instance(service: QiskitRuntimeService, earlier: Destination | None) -> str:
    instances = service.instances()
    free = [instance["crn"] for instance in instances if _is_free(instance)]
    last = [each for each in instances if earlier and each["crn"] == earlier.instance_id]
    _require_plans(service, last if free else instances)
    if not free:
        others = ", ".join(f"{each['name']} ({each['plan']} plan)" for each in instances)
        raise InputError(
            "No instance is named, and this account has none on a free plan, so nothing was sent. "
            "To pay on one, give it as `instance` in backends.yaml or in QISKIT_IBM_INSTANCE. "
            f"The account has: {others or 'none'}."
        )
    return earlier.instance_id if earlier and earlier.instance_id in free else free[0]


def _require_plans(service: QiskitRuntimeService, instances: list[dict[str, Any]]) -> None:
    """The client takes a fault of the catalogue for a plan called "unknown", and keeps that."""
    for instance in instances:
        if instance["pricing_type"] == "unknown":
            service._all_instances = []
            raise PassingFault(f"IBM's catalogue gives no plan for the instance {instance['name']}")


def _is_free(instance: dict[str, Any]) -> bool:
    return instance["pricing_type"] == "free"
