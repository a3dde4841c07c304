"""Groups of options that several commands share, and the checks that all options get."""

import inspect
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Annotated

from cyclopts import UNSET, ArgumentCollection, Group, Parameter

from qnfl_qiskit import options
from qnfl_qiskit.support.errors import InputError

_FRACTION = re.compile(r"[-+]?\d*\.\d+|[\d.]+[eE]-\d+")
_GROUPS = {
    name: Group(name.title(), sort_key=place)
    for place, name in enumerate(["data", "ansatz", "backend", "training"], start=2)
}

Yes = Annotated[bool, Parameter(group=_GROUPS["backend"], help="Spend on real hardware unasked.")]


def taking(
    *wanted: str, without: Collection[str] = (), **defaults: object
) -> Callable[[options.Function], options.Function]:
    """Give a command's `**given` the declared options of these groups or names.

    `defaults` are the command's own, which its help shows in place of the usual ones.
    """

    def flag(option: options.Option) -> inspect.Parameter:
        hint, default = (bool, False) if option.type is bool else (option.type | None, None)
        own = replace(option, default=defaults.get(option.name, option.default))
        shown = Parameter(group=_GROUPS[option.group], help=options.described(own))
        kind = inspect.Parameter.KEYWORD_ONLY
        return inspect.Parameter(
            option.name, kind, default=default, annotation=Annotated[hint, shown]
        )

    chosen = [each for each in options.OPTIONS if {each.group, each.name} & set(wanted)]
    flags = [flag(each) for each in chosen if each.name not in without]
    return lambda command: options.spelled_out(command, flags)


@Parameter(name="*", group=Group("Output", sort_key=9))
@dataclass(frozen=True, kw_only=True)
class OutputOptions:
    json: bool = False
    """Print one JSON object in place of the table."""
    quiet: bool = False
    """Show no progress."""

    @property
    def progress(self) -> bool | None:
        return False if self.quiet else None


def check_values(_app: object, _commands: object, arguments: ArgumentCollection) -> None:
    """Refuse values that would pass for something else: Cyclopts rounds 2.6 to a count of 3."""
    for argument in arguments:
        for token in argument.tokens:
            if token.implicit_value is UNSET and not token.value.strip():
                raise InputError(f"{argument.name} is empty. Give it a value.")
            if argument.hint in (int, int | None) and _FRACTION.fullmatch(token.value):
                raise InputError(f"{argument.name} must be a whole number, not {token.value}.")
