import pytest

from fisher_da_tf.commands.steps import forecast


@pytest.mark.parametrize(
    ("seconds", "backbone", "ending"),
    [
        (600, "siglip2_quick", "10 minutes, once. --config=fast would take about 5 minutes"),
        (9000, "siglip2_base", "2.5 hours, once. --config=fast would take about 35 minutes"),
        (1, "resnet50", "5 seconds, once."),
        (43, "hf://any/other", "45 seconds, once."),
    ],
)
def test_the_wait_is_given_beside_that_of_fast(seconds, backbone, ending):
    line = forecast.forecast(3612, seconds, backbone).removesuffix(", and be less accurate.")
    assert line == f"Reading 3,612 new images will take about {ending}"


@pytest.mark.slow
def test_only_uncached_images_are_waited_for(photos, train, tmp_path, capsys):
    train("first", photos, cache_dir=tmp_path / "cache")
    before, _, after = capsys.readouterr().err.partition("Reading 108 new images will take")
    assert after
    assert "Reading" not in before
    train("second", photos, cache_dir=tmp_path / "cache")
    assert "new images" not in capsys.readouterr().err
