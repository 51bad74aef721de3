"""Build a Job from the arguments of Hadoop Streaming."""

from __future__ import annotations

import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import Any

from mapmill import Job, UsageError
from mapmill.compat.pipes import Command, silence_limit
from mapmill.compat.programs import split_words
from mapmill.compat.streaming import command_stages, file_formats
from mapmill.compat.streaming.aggregate import Aggregator
from mapmill.compat.streaming.keyfields import Comparator, KeyFields, Partitioner, parse_specs
from mapmill.compat.streaming.partition_program import PartInKey
from mapmill.compat.task_directory import TaskResources
from mapmill.model import hadoop_keys
from mapmill.model.hadoop_keys import boolean, java_class, whole_number

_SETTINGS = {
    "stream.map.input.ignoreKey",
    "stream.non.zero.exit.is.failure",
    *(f"stream.num.{side}.output.key.fields" for side in ("map", "reduce")),
    *(f"stream.{side}.{end}.field.separator" for side in ("map", "reduce") for end in ("input", "output")),
}
_PARTITIONS_BY_FIELDS = {"KeyFieldBasedPartitioner": True, "HashPartitioner": False}
_UNSUPPORTED_SETTINGS = {
    hadoop_keys.GROUP_COMPARATOR,
    "aggregate.max.num.unique.values",
    "mapred.combiner.class",
    "mapred.input.format.class",
    "mapred.mapper.class",
    "mapred.output.format.class",
    "mapred.partitioner.class",
    "mapred.reducer.class",
    "mapreduce.job.cache.archives",
    "mapreduce.job.cache.files",
}


@dataclass(frozen=True)
class Streaming:
    """A job as the arguments of hadoop-streaming.jar describe it.

    A mapper or reducer that is None passes its pairs on unchanged. `job` refuses what is not supported,
    before any task runs.
    """

    mapper: str | None = None
    combiner: str | None = None
    reducer: str | None = None
    reducers: int = 1
    partitioner: str | None = None
    input_format: str = "TextInputFormat"
    output_format: str = "TextOutputFormat"
    #: PATH or PATH#LINK.
    files: Sequence[str] = ()
    archives: Sequence[str] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    #: Each setting under both its current and its old name, as `read_settings` returns them.
    conf: Mapping[str, str] = field(default_factory=dict)
    #: Whether tasks run on other machines, which do not have this one's folders.
    remote: bool = False

    def job(self) -> Job:
        self._check_settings()
        reducers = 0 if self.reducer == "NONE" else self.reducers
        resources, comparator = self._resources(), self._comparator() if reducers else None
        reader, sends_keys = file_formats.input_format(self.input_format, self.conf)
        sends_keys = not boolean(self.conf, "stream.map.input.ignoreKey", not sends_keys)

        # As in Hadoop, the aggregators take the place of any combiner.
        aggregates = (self.reducer or "").lower() == "aggregate"
        combines = bool(reducers and self.combiner and not aggregates)
        program = self._partition_program(resources, reducers) if reducers else None

        def piped(kind: Any, role: str, text: str) -> Any:
            protocol = self._protocol("map" if role == "mapper" else "reduce", sends_keys or role != "mapper")
            command = self._command(role, text, resources)
            is_last_before_shuffle = role == ("combiner" if combines else "mapper")
            sorts_by = None if role == "reducer" else comparator
            return kind(command, protocol, resources, sorts_by, program if is_last_before_shuffle else None)

        mapper: Any = command_stages.IdentityMapper(comparator)
        if self.mapper and not self.mapper.endswith(".lib.IdentityMapper"):
            mapper = piped(command_stages.CommandMapper, "mapper", self.mapper)
        elif program and not combines:
            raise UsageError("a -partitioner program reads what a command prints: add -mapper cat")
        combiner = None
        reducer: Any = None
        if combines and self.combiner:
            combiner = piped(command_stages.CommandCombiner, "combiner", self.combiner)
        if reducers and aggregates:
            reducer = Aggregator
        elif reducers and self.reducer and not self.reducer.endswith(".lib.IdentityReducer"):
            reducer = piped(command_stages.CommandReducer, "reducer", self.reducer)
        elif reducers:
            reducer = command_stages.IdentityReducer
        return Job(
            mapper,
            combiner=combiner,
            reducer=reducer,
            reducers=reducers,
            partitioner=PartInKey() if program else self._partitioner(comparator) if reducers else None,
            descending=comparator.descending if comparator else False,
            name=self.conf.get(hadoop_keys.JOB_NAME),
            input_format=reader,
            output_format=file_formats.output_format(self.output_format),
            files=resources.files,
            conf={**self.conf, **hadoop_keys.with_both_names({hadoop_keys.REDUCES: str(reducers)})},
        )

    def _check_settings(self) -> None:
        silence_limit(self.conf)
        for key in self.conf:
            if key in _UNSUPPORTED_SETTINGS or (key.startswith("stream.") and key not in _SETTINGS):
                raise UsageError(f"the setting {key} is not supported")

    def _resources(self) -> TaskResources:
        needs_folder = self.files or self.archives or self.remote
        resources = TaskResources(dict(self.variables), None if needs_folder else os.getcwd())
        for entry in self.files:
            resources.ship(entry)
        for entry in self.archives:
            resources.ship(entry, is_archive=True)
        return resources

    def _command(self, role: str, text: str, resources: TaskResources) -> Command:
        # A path may have spaces in it, as in "My Scripts/map.py".
        words = (text,) if os.path.isfile(text) or text in resources.links else split_words(text)
        if words[0].startswith("org.apache.hadoop."):
            raise UsageError(f"-{role} {text} is not supported: a Java class cannot run here")
        any_exit = not boolean(self.conf, "stream.non.zero.exit.is.failure", True)
        words = words if resources.shared_folder else tuple(map(resources.ship_if_named, words))
        for word in filter(os.path.isfile, () if self.remote else words):
            resources.watch(word)
        return Command(f"the {role} `{text}`", words, None if any_exit else (0,))

    def _separator(self, key: str) -> bytes:
        return os.fsencode(self.conf.get(key) or "\t")

    def _protocol(self, side: str, sends_keys: bool) -> command_stages.LineProtocol:
        return command_stages.LineProtocol(
            self._separator(f"stream.{side}.input.field.separator") if sends_keys else None,
            self._separator(f"stream.{side}.output.field.separator"),
            whole_number(self.conf, f"stream.num.{side}.output.key.fields", 1, least=1),
        )

    def _comparator(self) -> Comparator | None:
        name = self.conf.get(hadoop_keys.COMPARATOR, "Text$Comparator")
        by_fields = java_class(
            name, {"KeyFieldBasedComparator": True, "Text$Comparator": False}, "comparator"
        )
        specs = parse_specs(self.conf.get(hadoop_keys.COMPARATOR_OPTIONS, "")) if by_fields else ()
        return Comparator(specs, self._separator(hadoop_keys.KEY_FIELD_SEPARATOR)) if specs else None

    def _partition_program(self, resources: TaskResources, reducers: int) -> Command | None:
        """The command that -partitioner names, unless it names a class."""
        text = self.partitioner
        if not text or text.rpartition(".")[2] in _PARTITIONS_BY_FIELDS:
            return None
        command = self._command("partitioner", text, resources)
        program = command.words[0]
        is_shipped = any(name in resources.links for name in (program, *PurePath(program).parts[:1]))
        if len(command.words) == 1 and not (is_shipped or os.path.isfile(program) or shutil.which(program)):
            raise UsageError(
                f"-partitioner {text} is not supported: it is neither a program nor one of the classes "
                f"{' and '.join(_PARTITIONS_BY_FIELDS)}"
            )
        return replace(command, words=(*command.words, str(reducers)))

    def _partitioner(self, comparator: Comparator | None) -> Partitioner | None:
        if not java_class(self.partitioner or "HashPartitioner", _PARTITIONS_BY_FIELDS, "-partitioner"):
            return Partitioner(None) if comparator else None
        count = whole_number(self.conf, "num.key.fields.for.partition", 0)
        specs = parse_specs(f"-k1,{count}" if count else self.conf.get(hadoop_keys.PARTITIONER_OPTIONS, ""))
        return Partitioner(KeyFields(specs, self._separator(hadoop_keys.KEY_FIELD_SEPARATOR)))
