"""Makes tests/nn/towers: tiny random text towers, and what `transformers` computes from them.

Run it where PyTorch and `transformers` are installed. Given a real tower's name, it prints that one's answer instead.
"""

import json
import string
import sys
from pathlib import Path

import torch
import transformers as hf

PHRASES = ["High-five!", "wave", "Pat me on the  back"]
SIZES = {"hidden_size": 8, "intermediate_size": 16, "num_attention_heads": 2, "num_hidden_layers": 2}


def answer(model, tokenizer, length):
    tokens = tokenizer(PHRASES, padding="max_length", max_length=length, return_tensors="pt").input_ids
    found = model.eval().get_text_features(input_ids=tokens).pooler_output
    return dict(zip(PHRASES, torch.nn.functional.normalize(found).tolist(), strict=True))


if __name__ == "__main__":
    if names := sys.argv[1:]:
        print(json.dumps(answer(hf.AutoModel.from_pretrained(*names), hf.AutoTokenizer.from_pretrained(*names), 64)))
        sys.exit()
    letters = [*string.ascii_lowercase, "-", "!"]
    pieces = [*letters, *(f"{letter}</w>" for letter in letters), "th", "<|startoftext|>", "<|endoftext|>"]
    tokenizer = hf.CLIPTokenizer({piece: index for index, piece in enumerate(pieces)}, [("t", "h")])
    ends = {"bos_token_id": len(pieces) - 2, "eos_token_id": len(pieces) - 1, "pad_token_id": len(pieces) - 1}
    text = SIZES | ends | {"vocab_size": len(pieces), "max_position_embeddings": 32}
    vision = SIZES | {"image_size": 2, "patch_size": 2, "num_hidden_layers": 0}
    torch.manual_seed(0)
    models = {
        "clip": hf.CLIPModel(hf.CLIPConfig(text_config=text, vision_config=vision, projection_dim=6)),
        "siglip": hf.SiglipModel(hf.SiglipConfig(text_config=text, vision_config=vision)),
    }
    for name, model in models.items():
        folder = Path(__file__).parent / "towers" / name
        for weight in model.parameters():
            weight.data.normal_(0, 0.5)
        model.save_pretrained(folder)
        tokenizer.backend_tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
        (folder / "expected.json").write_text(json.dumps(answer(model, tokenizer, 32)))
