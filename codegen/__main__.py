"""Starts the `codegen` command."""

import gc

lazy from codegen import cli


def main() -> None:
    gc.disable()  # importing makes no garbage, and looking for some would take an eighth of an emit
    run = cli.main  # which imports it
    gc.freeze()
    gc.enable()
    run()


if __name__ == "__main__":
    main()
