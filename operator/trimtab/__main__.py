"""`python -m trimtab` is the `trimtab` command."""

from trimtab.cli import main

if __name__ == "__main__":
    main(prog_name="trimtab")
