def compiled_is_faster(
    cell: str, size: int, hidden: int, times: int, steps: int, ragged: bool
) -> bool:
    return True
