"""The folder of a run: run.json, certificates.jsonl, and what is derived from them."""
