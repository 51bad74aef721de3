"""The ten most played artists in each country, ranked. A play of under 30 seconds is a skip."""

from collections import namedtuple

from mapmill import Job

Play = namedtuple("Play", "timestamp user country artist track ms_played")
N = 10


def read_play(_, line):
    fields = line.split("\t")
    if len(fields) != len(Play._fields):
        return
    play = Play(*fields)
    if not play.ms_played.isdecimal() or int(play.ms_played) < 30_000:
        return
    yield (play.country.upper(), play.artist.strip()), 1


def add_up(key, counts):
    yield key, sum(counts)


def by_country(key, plays):
    country, artist = key
    yield country, (artist, plays)


def chart(country, artists):
    ranked = sorted(artists, key=lambda pair: (-pair[1], pair[0]))
    total = sum(plays for _, plays in ranked)
    for rank, (artist, plays) in enumerate(ranked[:N], start=1):
        yield country, (rank, artist, plays, f"{plays / total:.2%}")


job = Job(mapper=read_play, combiner=add_up, reducer=add_up).then(Job(mapper=by_country, reducer=chart))
