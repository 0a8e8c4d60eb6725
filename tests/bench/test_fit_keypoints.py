import numpy as np
from click.testing import CliRunner
from PIL import Image

from bench.fit_keypoints import main, pairs_of
from tests.describe.test_keypoints import clouds
from tests.twins import keypoints as twin


def test_fitted_weights_match_keypoints_of_another_photo(tmp_path):
    (folder := tmp_path / "photos").mkdir()
    for seed in range(7):
        Image.fromarray(clouds(240, 180, seed)).save((folder if seed else tmp_path) / f"{seed}.png")
    result = CliRunner().invoke(main, [str(folder), "--out", str(tmp_path / "new.npz"), "--steps", "20"])
    assert result.exit_code == 0, result.output
    assert sorted((tmp_path / "new.txt").read_text().split()) == [f"photos/{n}.png" for n in range(1, 7)]

    network = tuple(np.load(tmp_path / "new.npz").values())
    pairs = pairs_of(tmp_path / "0.png", np.random.default_rng(0))
    first, second = (
        np.unpackbits(twin.codes(pairs[:, side], network)[:, None].view(np.uint8), axis=1) for side in (0, 1)
    )
    assert np.median((first != second).sum(1)) < 12
    assert np.median((first != second[::-1]).sum(1)) > 28
