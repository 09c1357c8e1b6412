"""Starts the `codegen` command."""

import gc


def main() -> None:
    gc.disable()  # importing makes no garbage, and looking for some would take an eighth of an emit
    from codegen import cli

    gc.freeze()
    gc.enable()
    cli.main()


if __name__ == "__main__":
    main()
