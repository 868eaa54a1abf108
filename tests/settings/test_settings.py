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
        ('nmae = "x"', "no setting nmae: did you mean name"),
        ("zzz = 1", "no setting zzz: docs/settings.md lists them"),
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


@pytest.mark.parametrize("service", ["stream-nb", "stream-nb-metrics", "stream-nb-model"])
@pytest.mark.parametrize("address", ["tcp://10.0.0.1:9464", "udp://10.0.0.1:9464", "tcp://[fd00::1]:9464"])
def test_the_variables_of_a_linked_service_set_nothing(tmp_path, monkeypatch, service, address):
    (config := tmp_path / "s.toml").write_text('metrics_port = 9000\nname = "mine"')
    without = Settings.load(config)
    variables = {"PORT": address, "PORT_9464_TCP": address, "PORT_9464_TCP_PORT": "9464", "NAME": f"/web/{service}"}
    for suffix, value in (variables | {"SERVICE_HOST": "10.0.0.1", "SERVICE_PORT": "9464"}).items():
        monkeypatch.setenv(f"{service.upper().replace('-', '_')}_{suffix}", value)
    assert Settings.load(config) == without


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("metrics_port", "high"),
        ("metrics_port", "10.0.0.1:9464"),
        ("metrics_port", "http://10.0.0.1:9464"),
        ("bootstrap_servers", "tcp://10.0.0.1:9092"),
        ("name", "/models/flowers"),
    ],
)
def test_a_wrong_variable_is_refused(monkeypatch, name, value):
    monkeypatch.setenv(f"STREAM_NB_{name.upper()}", value)
    with pytest.raises(Refusal, match=name):
        Settings.load()
