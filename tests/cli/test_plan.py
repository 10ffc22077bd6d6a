import json

from graphcert import Noise


def test_plan_gives_the_share_and_the_samples(cli):
    status, out, _ = cli("plan", "--noise=delete=0.3", "--budget=delete=2")
    assert status == 0
    assert "above 0.955" in out  # 1 - 0.3² / 2
    assert "101 if all agree" in out


def test_plan_suggests_noise_that_reaches_an_impossible_budget(cli):
    command = ("plan", "--noise=delete=0.3", "--budget=add=3", "--samples=5000")
    assert "No number of samples" in cli(*command).out
    suggestion = json.loads(cli(*command, "--json").out)["plans"][0]["suggestion"]["all"]
    chances = {key: float(p) for key, p in (item.split("=") for item in suggestion.split(","))}
    assert Noise.uniform(**chances).required_samples({"add": 3}) <= 5000


def test_plan_covers_pairs_in_no_region_and_says_when_anchored(cli, tmp_path):
    (tmp_path / "n.toml").write_text('[[region]]\nname = "rest"\nring_edges = true\nflip = 0.3')
    _, out, err = cli("plan", "--noise", tmp_path / "n.toml", "--budget=1")
    assert "region rest_: flip=" in out
    assert "anchored" in out
    assert "anchored" in err
