"""微博话题统计: each #topic#'s posts, likes, and commonest pairs of Chinese characters."""

import re
from collections import Counter

from mapmill import Job

TOPIC = re.compile(r"#([^#\s]+)#")
NOISE = re.compile(r"#[^#\s]+#|@\S+|https?://\S+")
STOP_CHARS = set("的了是在和")


def is_chinese(ch):
    return "\u4e00" <= ch <= "\u9fff"


def char_pairs(text):
    pairs = []
    for i in range(len(text) - 1):
        a, b = text[i], text[i + 1]
        if is_chinese(a) and is_chinese(b) and a not in STOP_CHARS and b not in STOP_CHARS:
            pairs.append(a + b)
    return pairs


def mapper(_, line):
    fields = line.split("\t", 3)
    if len(fields) != 4:
        return
    try:
        likes = int(fields[2])
    except ValueError:
        likes = 0
    text = fields[3]
    pairs = char_pairs(NOISE.sub(" ", text))  # 去掉话题、@ 和链接
    for topic in sorted(set(TOPIC.findall(text))):
        yield topic, (likes, pairs)


def reducer(topic, values):
    posts = 0
    total_likes = 0
    freq = Counter()
    for likes, pairs in values:
        posts += 1
        total_likes += likes
        freq.update(pairs)
    hot = sorted(freq, key=lambda w: (-freq[w], w))[:5]
    yield topic, (posts, total_likes, "、".join(hot) or "无")


job = Job(mapper=mapper, reducer=reducer)
