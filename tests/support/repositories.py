"""Git repositories for the tests of what a mount hands over."""

IDENTITY = """
    [user]
    name = Ada "A" Lovelace
    email = ada@example.com
    [init]
    defaultBranch = main
    [protocol "file"]
    allow = always
"""
NEW = "new() { git init -q \"$@\" && git -C \"$1\" commit -q --allow-empty -m first; }; set -e; "


def each_fails(*commands):
    """A script that prints those of the commands that succeed."""
    return "; ".join(f"if ({command}) 2>/dev/null; then echo '{command}'; fi" for command in commands)
