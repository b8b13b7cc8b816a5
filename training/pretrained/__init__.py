"""Turn a pretrained model into a version, and blend a trained one with it."""
