from os import PathLike

version: str

def check(before: str | PathLike[str], after: str | PathLike[str], options: str) -> str: ...
