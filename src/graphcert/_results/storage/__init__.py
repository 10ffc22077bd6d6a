"""The folder of a run: run.json, certificates.jsonl, and what is derived from them."""

from graphcert._results.storage.reading import load_run

__all__ = ["load_run"]
