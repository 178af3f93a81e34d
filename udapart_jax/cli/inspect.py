from argparse import Namespace

from udapart_jax.synthetic.imported import is_model


def main(arguments: Namespace) -> None:
    shared = {"as_json": arguments.json, "out": arguments.out}
    if len(arguments.data) == 1 and is_model(arguments.data[0]):
        from udapart_jax.cli.inspect_model import inspect_model

        inspect_model(arguments.data[0], category=arguments.category, **shared)
    else:
        from udapart_jax.cli.inspect_data import inspect_data

        inspect_data(arguments.data, category=arguments.category or "car", **shared)
