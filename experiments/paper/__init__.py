"""Every experiment of Osselin, Kenlay and Dong (UAI 2023), again: see `docs/results.md`."""
