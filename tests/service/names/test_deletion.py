from stream_nb.data.records import Messages
from stream_nb.service import Service
from stream_nb.settings import Settings
from tests.support.commands import cli


def delete(name, *flags):
    return cli("model", "delete", "--name", name, "--json", *flags).json


def expire_offsets(cluster):
    for group in cluster.groups():
        cluster.delete_group(group)


def test_without_yes_nothing_goes(cluster):
    before = cluster.topics(), cluster.groups()
    assert "would be deleted" in cli("model", "delete", "--name", "old").out
    assert (cluster.topics(), cluster.groups()) == before
    assert "model list" in cli("model", "delete", "--name", "typo", "--yes").failure


def test_a_stopped_names_labelled_topic_is_kept(cluster):
    expire_offsets(cluster)
    assert delete("old", "--yes")["kept_topics"] == {"old.labelled": ["new"]}
    assert [topic for topic in cluster.topics() if topic.startswith("old.")] == ["old.labelled"]


def test_what_was_taken_over_is_kept_until_nobody_uses_it(cluster):
    assert cli("model", "promote", "--name", "new", "--from", "old").code == 0
    done = delete("old", "--yes")
    assert (done["topics"], done["groups"]) == (["old.dead-letters", "old.model"], ["old.learners"])
    delete("new", "--yes")
    delete("old", "--yes")
    assert cluster.topics() == cluster.groups() == []


def test_a_scorers_own_topics_are_kept(cluster):
    Service(Settings(name="new", unlabelled_topic="old.unlabelled")).score(drain=True)
    expire_offsets(cluster)
    assert delete("old")["kept_topics"].keys() == {"old.labelled", "old.unlabelled"}


def test_a_name_without_notes_is_listed_and_protected(cluster):
    cluster.append("new.model", 0, Messages.of([(b"topics/learners", None)]))
    expire_offsets(cluster)
    assert [each["name"] for each in cli("model", "list", "--json").json["names"]] == ["new", "old"]
    assert delete("old")["topics"] == ["old.scorers.offsets", "old.model"]


def test_the_list_says_who_scores(cluster):
    def scorers():
        return [each["name"] for each in cli("model", "list", "--json").json["names"] if each["scores"]]

    assert scorers() == ["old"]
    assert cli("model", "promote", "--name", "new", "--from", "old").code == 0
    assert scorers() == ["new"]
    assert "replaced by new" in cli("model", "list").out
