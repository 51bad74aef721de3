"""二手房分箱: 每个区各单价区间的房源数量和平均面积。"""

import bisect
import re
from collections import defaultdict

from mapmill import Job, Mapper, Sum


class BinMapper(Mapper):
    def setup(self):
        self.edges = [30000, 50000, 80000]
        self.labels = ["3万以下", "3-5万", "5-8万", "8万以上"]
        self.area_pattern = re.compile(r"([0-9]+(?:\.[0-9]+)?)平米")
        self.bins = defaultdict(lambda: [0, 0.0])

    def map(self, key, line):
        cols = line.strip().split(",")
        if len(cols) != 4:
            return
        location, _estate, info, price = cols
        found = self.area_pattern.search(info)
        if not found or "车位" in info:
            return
        try:
            area = float(found.group(1))
            unit_price = float(price.replace("万", "")) * 10000 / area
        except (ValueError, ZeroDivisionError):
            return
        label = self.labels[bisect.bisect_right(self.edges, unit_price)]
        totals = self.bins[location.split("-")[0], label]
        totals[0] += 1
        totals[1] += area

    def cleanup(self):
        for key, totals in self.bins.items():
            yield key, tuple(totals)


def average(key, totals):
    count, area = totals
    yield key, f"{count}套\t{area / count:.1f}平米"


job = Job(mapper=BinMapper, reducer=Sum).then(Job(mapper=average))
