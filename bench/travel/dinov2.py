"""DINOv2-small's embedding of each file named on standard input: `PYTHON dinov2.py OUT.npy`.

It runs under an interpreter that has PyTorch and transformers, and imports nothing of the project. The whole picture is
squeezed to 224 pixels square, since the model's own centre crop would cut off most of a screenshot.
"""

import sys

import numpy as np
import torch
from PIL import Image
from transformers import AutoModel

_MEAN, _DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)
_BATCH = 8


def main(paths: list[str], out: str) -> None:
    torch.set_num_threads(1)
    model, embeddings = AutoModel.from_pretrained("facebook/dinov2-small").eval(), []
    for start in range(0, len(paths), _BATCH):
        batch = [Image.open(path).convert("RGB").resize((224, 224)) for path in paths[start : start + _BATCH]]
        pixels = (np.array([np.asarray(image) for image in batch], np.float32) / 255 - _MEAN) / _DEVIATION
        with torch.inference_mode():
            embeddings.append(model(torch.from_numpy(pixels).permute(0, 3, 1, 2)).pooler_output.numpy())
    np.save(out, np.concatenate(embeddings))


if __name__ == "__main__":
    main(sys.stdin.read().splitlines(), sys.argv[1])
