import pytest
from support import write

from mapmill.model.errors import UsageError
from mapmill.storage.hadoop_config import UMASK, parse_umask, site_umask

# Hadoop 3.5.0's FsPermission.getUMask gives these.
UMASKS = {
    "022": 0o022,
    " 0077 ": 0o077,
    "u=rwx,g=rx,o=": 0o027,
    "u=rwx": 0o077,
    "a=rwx,go-w": 0o077,
    "ug+rwx, o+x": 0o006,
    "=rx": 0o222,
}


@pytest.mark.parametrize("text", UMASKS)
def test_a_umask_in_either_notation(text):
    assert parse_umask(text) == UMASKS[text]


@pytest.mark.parametrize("text", ["77", "088", "private", "${umask}"])
def test_a_umask_that_is_not_understood_is_never_taken_for_the_default(text):
    with pytest.raises(UsageError, match=UMASK):
        parse_umask(text)


def setting(value, more=""):
    return f"<property><name>{UMASK}</name><value>{value}</value>{more}</property>"


def site(body, doctype=""):
    return f'{doctype}<configuration xmlns:xi="http://www.w3.org/2001/XInclude">{body}</configuration>'


SITES = {
    "plain": {"core-site.xml": site(setting("\n  077 <!-- private -->"))},
    "later file": {"core-site.xml": site(setting("000")), "hdfs-site.xml": site(setting("077"))},
    "final": {
        "core-site.xml": site(setting("077", "<final>true</final>")),
        "hdfs-site.xml": site(setting("000")),
    },
    "attributes": {"core-site.xml": site(f'<property name="{UMASK}" value="077"/>')},
    "included": {"core-site.xml": site('<xi:include href="more.xml"/>'), "more.xml": site(setting("077"))},
    "entity": {
        "core-site.xml": site("&more;", '<!DOCTYPE configuration [<!ENTITY more SYSTEM "more.xml">]>'),
        "more.xml": setting("077"),
    },
}


@pytest.mark.parametrize("layout", SITES)
@pytest.mark.parametrize(("variable", "below"), [("HADOOP_CONF_DIR", ""), ("HADOOP_HOME", "etc/hadoop")])
def test_the_umask_is_found_where_hadoop_finds_it(layout, variable, below, tmp_path, monkeypatch):
    monkeypatch.delenv("HADOOP_CONF_DIR", raising=False)
    monkeypatch.setenv(variable, str(tmp_path))
    assert site_umask() == 0o022
    for name, content in SITES[layout].items():
        write(tmp_path / below / name, content)
    assert site_umask() == 0o077


def test_a_description_of_the_file_changes_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("HADOOP_CONF_DIR", str(tmp_path))
    write(tmp_path / "core-site.xml", site("<description>Our cluster</description>" + setting("002")))
    assert site_umask() == 0o002
