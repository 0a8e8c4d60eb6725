"""Parquet files as Hugging Face writes them."""

import json

import pyarrow as pa
import pyarrow.parquet as pq

IMAGE = pa.struct([("bytes", pa.binary()), ("path", pa.string())])


def image_cells(images):
    """Bytes are embedded, a string is a path alone, and None is a null."""
    cells = (one if one is None else {"bytes" if isinstance(one, bytes) else "path": one} for one in images)
    return pa.array(list(cells), IMAGE)


def save_table(path, columns, features=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    metadata = features and {"huggingface": json.dumps({"info": {"features": features}})}
    pq.write_table(pa.table(columns, metadata=metadata), path, **options)
    return path


def shard(path, images, labels=None, **options):
    columns = {"image": image_cells(images), "label": labels or [0] * len(images)}
    features = {"image": {"_type": "Image"}, "label": {"names": ["cat", "dog"], "_type": "ClassLabel"}}
    return save_table(path, columns, features, **options)
