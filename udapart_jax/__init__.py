"""Vehicle part segmentation from part-labelled 3D models and unlabelled photos."""

import os

# Orbax and TFDS bring in google-auth, which otherwise probes the cloud metadata address.
os.environ.setdefault("NO_GCE_CHECK", "true")
