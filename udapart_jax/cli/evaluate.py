import json
from argparse import Namespace
from dataclasses import asdict

from udapart_jax.api.scoring import evaluate


def main(arguments: Namespace) -> None:
    scores = evaluate(
        arguments.run, arguments.data, label_map=arguments.label_map, protocol=arguments.protocol
    )
    print(json.dumps(asdict(scores), indent=1) if arguments.json else scores)
