"""The models that are shipped with the package."""

from pathlib import Path

PRETRAINED = "pretrained"


def pretrained(kind: str) -> Path:
    """The model file for a kind of environment: "fab" or "jobshop"."""
    return Path(__file__).with_name(f"{kind}.safetensors")
