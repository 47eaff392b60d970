"""For slow cases that do not depend on who runs them."""
import itertools
from collections.abc import Sequence
from typing import Any

import pytest


def by_turns(names: str, cases: Sequence[Any], **options: Any) -> pytest.MarkDecorator:
    """Like parametrize, but dev and root take turns as `user` where each would run every case."""
    rows = [(user, *case) if "," in names else (user, case)
            for user, case in zip(itertools.cycle(("dev", "root")), cases)]
    return pytest.mark.parametrize(f"user, {names}", rows, indirect=["user"], **options)
