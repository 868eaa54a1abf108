import pytest

from stream_nb.errors import Refusal
from stream_nb.settings import Settings


def test_a_flag_beats_a_variable_which_beats_the_file(tmp_path, monkeypatch):
    config = tmp_path / "settings.toml"
    config.write_text('name = "file"\npartitions = 2\nmax_classes = 3\n[model]\npriors = "uniform"\nscoring = "river"')
    monkeypatch.setenv("STREAM_NB_NAME", "variable")
    monkeypatch.setenv("STREAM_NB_PARTITIONS", "7")
    monkeypatch.setenv("STREAM_NB_MODEL_PRIORS", '{"a": 0.5}')
    monkeypatch.setenv("STREAM_NB_MODEL_TOPIC", "elsewhere")
    settings = Settings.load(config, name="flag")
    assert (settings.name, settings.partitions, settings.max_classes) == ("flag", 7, 3)
    assert (settings.model.priors, settings.model.scoring) == ({"a": 0.5}, "river")
    assert (settings.dead_letters_topic, settings.model_topic) == ("flag.dead-letters", "elsewhere")


def test_a_file_saved_by_notepad(tmp_path):
    (tmp_path / "s.toml").write_bytes(b'\xef\xbb\xbfname = "a"\r\n')
    assert Settings.load(tmp_path / "s.toml").name == "a"


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ('nmae = "x"', "no setting nmae"),
        ('[model]\nprior = "uniform"', "no setting model.prior"),
        ('[model]\npriors = "flat"', "model.priors"),
        ("[model.priors]\na = 0.8\nb = 0.8", "priors add up to 1.6"),
        ("adaptive = true", r"belongs under \[model\]"),
        ("model = 3", "model"),
        ('name = "a b"', "name"),
        ("partitions = 0", "partitions"),
        ('bootstrap_servers = "http://x:1"', "host:port"),
        ('predictions_topic = "stream-nb.unlabelled"', "topic of their own"),
        ("name = ", "not valid TOML"),
    ],
)
def test_a_bad_setting_is_named_in_one_line(tmp_path, text, named):
    (tmp_path / "s.toml").write_text(text)
    with pytest.raises(Refusal, match=named) as refusal:
        Settings.load(tmp_path / "s.toml")
    assert "\n" not in str(refusal.value)
