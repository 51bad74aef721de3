import pytest
from support import mapmill, output_text, parts, write

from mapmill import InputError, Job, Mapper, UsageError
from mapmill.compat.settings import read_settings
from mapmill.model.options import Options


@pytest.mark.parametrize(
    ("conf", "option", "value"),
    [
        ({"mapreduce.job.reduces": 2, "mapred.reduce.tasks": " 7"}, "reducers", 7),
        ({"mapred.max.split.size": 1000}, "split_size", 1000),
        ({"mapred.min.split.size": 1}, "split_size", 16 << 20),
        ({"mapreduce.input.fileinputformat.split.minsize": 1 << 30}, "split_size", 1 << 30),
        ({"mapred.task.timeout": 1500}, "task_timeout", 1.5),
        ({"mapreduce.task.timeout": 0}, "task_timeout", None),
        (
            {"mapred.output.compress": True, "mapred.output.compression.codec": "BZip2Codec"},
            "compress",
            "bz2",
        ),
        ({"mapred.output.compression.codec": "BZip2Codec"}, "compress", None),
    ],
)
def test_a_key_sets_its_option(conf, option, value):
    assert getattr(Options.parse({"conf": conf}), option) == value


def test_an_option_wins_over_its_key():
    assert Options.parse({"reducers": 3, "conf": {"mapreduce.job.reduces": 2}}).reducers == 3


@pytest.mark.parametrize(
    ("conf", "message"),
    [
        ({"mapred.reduce.tasks": "many"}, "mapreduce.job.reduces must be a whole number"),
        ({"mapred.output.compress": "yes"}, "must be true or false"),
        (
            {"mapred.output.compress": "true", "mapred.output.compression.codec": "Lz4Codec"},
            "Lz4Codec is not",
        ),
    ],
)
def test_a_bad_value_is_named(conf, message):
    with pytest.raises(UsageError, match=message):
        Options.parse({"conf": conf})


def test_steps_see_every_key_under_both_names():
    class Show(Mapper):
        def map(self, offset, line):
            return self.context.conf.items()

    seen = dict(
        Job(Show, conf={"mapreduce.job.name": "a"}).collect([""], conf={"mapred.job.name": "b", "own": 1})
    )
    assert seen == {"mapreduce.job.name": "b", "mapred.job.name": "b", "own": "1"}


def test_a_built_in_job_takes_xml_and_defines(tmp_path):
    settings = '<property name="mapred.reduce.tasks" value="2"/>'
    settings += "<property><name>mapred.textoutputformat.separator</name><value>${mark}</value></property>"
    site = write(tmp_path / "site.xml", f"\ufeff<configuration>{settings}</configuration>")
    mapmill("wordcount", "-conf", site, "-Dmark=，", write(tmp_path / "in", "a b a"), tmp_path / "out")
    assert len(parts(tmp_path / "out")) == 2
    assert output_text(tmp_path / "out") == "a，2\nb，1\n"


@pytest.mark.parametrize(
    ("xml", "message"),
    [
        ("<configuration>\n<property>", "line 2"),
        ("<?xml version='1.0' encoding='gbk'?><configuration/>", "not XML in UTF-8"),
        ("<project/>", "must hold a <configuration>"),
        ("<configuration><property><value>1</value></property></configuration>", "number 1 has no <name>"),
        ("<configuration xmlns:x='x'><x:include href='a'/></configuration>", "<include> is not supported"),
    ],
)
def test_bad_xml_is_named(tmp_path, xml, message):
    with pytest.raises(InputError, match=f"site.xml.*{message}"):
        read_settings([write(tmp_path / "site.xml", xml)], [])


def test_variables_that_refer_to_each_other_are_refused():
    with pytest.raises(UsageError, match="after 20 substitutions"):
        read_settings([], ["a=x${b}", "b=y${c}", "c=${b}"])


def test_a_file_may_include_others_but_not_itself(tmp_path):
    def file(name, body):
        xml = f"<configuration xmlns:xi='http://www.w3.org/2001/XInclude'>{body}</configuration>"
        return write(tmp_path / name, xml)

    file("more.xml", "<property name='a' value='1' final='true'/>")
    spare = (
        "<xi:include href='gone.xml'><xi:fallback><property name='b' value='2'/></xi:fallback></xi:include>"
    )
    site = file("site.xml", f"<xi:include href='more.xml'/><property name='a' value='0'/>{spare}")
    assert read_settings([site], []) == {"a": "1", "b": "2"}
    for other, message in ("gone.xml", "cannot read"), ("site.xml", "includes itself"):
        with pytest.raises(InputError, match=message):
            read_settings([file("site.xml", f"<xi:include href='{other}'/>")], [])
