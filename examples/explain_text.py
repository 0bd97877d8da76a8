"""Explain a sentiment classifier's verdict on a sentence, token by token.

python examples/explain_text.py "The plot is thin, but the acting is not bad at all."
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import fastgsa as gsa

NAME = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("text", nargs="?", default="The plot is thin, but the acting is not bad.")
    parser.add_argument("--out", type=Path, default=Path("figures/explain_text.png"))
    arguments = parser.parse_args()
    tokenizer = AutoTokenizer.from_pretrained(NAME)
    model = AutoModelForSequenceClassification.from_pretrained(NAME)
    encoded = tokenizer(arguments.text, return_tensors="pt", return_special_tokens_mask=True)
    ids = encoded.input_ids

    # [CLS] and [SEP] are their own baseline, so they stay in place and score 0.
    baseline = torch.where(encoded.special_tokens_mask == 1, ids, tokenizer.mask_token_id)
    side_inputs = {"attention_mask": encoded.attention_mask}
    result = gsa.attribute(model, ids, baseline=baseline, forward_kwargs=side_inputs, rng=0)

    tokens = tokenizer.convert_ids_to_tokens(ids[0])
    coloured = gsa.plot.tokens(result, tokens)  # shows in colour in a notebook
    verdict = model.config.id2label[int(result.target[0])]
    print(f"{verdict}: {coloured}")
    figure, axes = plt.subplots(1, 2, figsize=(10, 3.2), layout="constrained")
    gsa.plot.attribution(result, names=tokens, top=8, ax=axes[0])
    gsa.plot.interactions(result, names=tokens, top=8, ax=axes[1])
    figure.suptitle(f"Why {verdict}?")
    arguments.out.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(arguments.out)
    arguments.out.with_suffix(".html").write_text(coloured.html, encoding="utf-8")


if __name__ == "__main__":
    main()
