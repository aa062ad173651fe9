"""An optional index that finds units close in meaning, with a small sentence model. It only retrieves."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from tersely.skills.similar import Neighbours
from tersely.support.errors import SkillError

MODEL = "Xenova/all-MiniLM-L6-v2"
_FILES = ("tokenizer.json", "onnx/model.onnx")
_CLOSE = 0.8  # cosine
_BATCH = 32


def load(folder: str = "") -> Neighbours:
    """The model in `folder`, or else MODEL from the Hugging Face Hub, which is downloaded once."""
    try:
        import numpy as np
        from huggingface_hub import hf_hub_download
        from onnxruntime import InferenceSession
        from tokenizers import Tokenizer
    except ImportError:
        raise SkillError("embeddings need an extra: in tersely's folder, pip install '.[embeddings]'") from None
    try:
        paths = [str(Path(folder, name)) if folder else hf_hub_download(MODEL, name) for name in _FILES]
        tokenizer, session = Tokenizer.from_file(paths[0]), InferenceSession(paths[1])
    except Exception as error:  # these libraries share no narrower class
        raise SkillError(f"can't load {' and '.join(_FILES)} from {folder or MODEL}: {error}") from None
    tokenizer.enable_truncation(256)
    tokenizer.enable_padding()
    wanted = {field.name for field in session.get_inputs()}

    def neighbours(texts: Sequence[str]) -> list[tuple[int, int]]:
        batches = []
        for start in range(0, len(texts), _BATCH):
            encoded = tokenizer.encode_batch(list(texts[start : start + _BATCH]))
            fields = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
            inputs = {name: np.array([getattr(e, fields[name]) for e in encoded], dtype=np.int64) for name in wanted}
            pooled = (session.run(None, inputs)[0] * inputs["attention_mask"][..., None]).sum(axis=1)
            batches.append(pooled / np.linalg.norm(pooled, axis=1, keepdims=True))
        vectors = np.concatenate(batches) if batches else np.empty((0, 0))
        pairs = []
        for later in range(1, len(texts)):
            scores = vectors[:later] @ vectors[later]
            pairs += [(int(earlier), later) for earlier in np.argsort(-scores)[:3] if scores[earlier] >= _CLOSE]
        return pairs

    return neighbours
