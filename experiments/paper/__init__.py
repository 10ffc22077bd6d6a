"""Every experiment of Osselin, Kenlay and Dong (UAI 2023), again. `docs/results.md` compares them."""
