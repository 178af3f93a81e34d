"""The TFDS builder behind every format. Importing TFDS is slow, so import this module late."""

import contextlib
import io
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds
from absl import logging
from tensorflow_datasets.core import visibility
from tensorflow_datasets.core.utils import gcs_utils

# TFDS otherwise looks for every data set in a cloud bucket and in a community index.
gcs_utils._is_gcs_disabled = True
visibility.set_availables([visibility.DatasetType.TFDS_PUBLIC])
# Pillow decodes well enough, and the advice to install OpenCV would end up in every run's log.
logging.get_absl_logger().addFilter(lambda record: "OpenCV" not in str(record.msg))


class Pictures(tfds.core.GeneratorBasedBuilder):
    """Encoded pictures, and masks if `labels`, in the order given."""

    VERSION = tfds.core.Version("1.0.0")

    def __init__(self, examples: Iterable[dict[str, bytes]], labels: bool, folder: Path) -> None:
        self._examples, self._labels = examples, labels
        super().__init__(data_dir=folder, file_format="array_record")

    def _info(self) -> tfds.core.DatasetInfo:
        features = {"image": tfds.features.Image(shape=(None, None, 3), encoding_format="jpeg")}
        if self._labels:
            features["mask"] = tfds.features.Image(shape=(None, None, 1), dtype=np.uint8)
        return tfds.core.DatasetInfo(
            builder=self, features=tfds.features.FeaturesDict(features), disable_shuffling=True
        )

    def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
        return {"train": self._generate_examples()}

    def _generate_examples(self) -> Iterator[tuple[int, dict[str, bytes]]]:
        yield from enumerate(self._examples)


def write(folder: Path, examples: Iterable[dict[str, bytes]], labels: bool) -> None:
    # TFDS reports on standard output, which is kept for results.
    with contextlib.redirect_stdout(io.StringIO()):
        tfds.disable_progress_bar()
        Pictures(examples, labels, folder).download_and_prepare(
            download_config=tfds.download.DownloadConfig(try_download_gcs=False)
        )


def source(folder: Path) -> Any:
    """Random access to what `write` left in `folder`."""
    builder = tfds.builder_from_directory(folder / Pictures.name / str(Pictures.VERSION))
    return builder.as_data_source(split="train")
