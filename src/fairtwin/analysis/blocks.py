"""Gather variables into named blocks."""

from collections.abc import Hashable, Mapping, Sequence

from fairtwin._core.checks import as_list, listing, suggest


def as_blocks(
    variables: Sequence[Hashable], blocks: Mapping[Hashable, Sequence[Hashable]] | None
) -> dict[Hashable, list[Hashable]]:
    """Group the variables into blocks, ordered by first member. Any other is its own block.

    Examples
    --------
    >>> as_blocks(["school", "job", "hours"], {"work": ["hours", "job"]})
    {'school': ['school'], 'work': ['job', 'hours']}
    """
    owner: dict[Hashable, Hashable] = {}
    for block, members in (blocks or {}).items():
        for name in as_list(members):
            if name not in variables:
                raise ValueError(
                    f"The block {block!r} lists {name!r}, which the group does not affect. "
                    f"{suggest(name, variables)}"
                )
            if owner.setdefault(name, block) != block:
                raise ValueError(f"{name!r} is in the blocks {listing([owner[name], block])}.")
        if block in variables and block not in as_list(members):
            raise ValueError(f"The block {block!r} has the name of another column. Rename it.")
    gathered: dict[Hashable, list[Hashable]] = {}
    for name in variables:
        gathered.setdefault(owner.get(name, name), []).append(name)
    return gathered
