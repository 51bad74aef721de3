"""Single-table join: find grandchild and grandparent from a child-parent table."""

from mapmill import Job, Mapper, Reducer


class MyMapper(Mapper):
    def map(self, key, value):
        words = value.split()
        if len(words) != 2 or words[0] == "child":
            return
        child = words[0]
        parent = words[1]
        yield parent, "1+" + child + "+" + parent  # left table
        yield child, "2+" + child + "+" + parent  # right table


class MyReducer(Reducer):
    def reduce(self, key, values):
        grandchild = []
        grandparent = []
        for record in values:
            temp = record.split("+")
            if temp[0] == "1":
                if temp[1] not in grandchild:
                    grandchild.append(temp[1])
            elif temp[2] not in grandparent:
                grandparent.append(temp[2])
        for m in range(len(grandchild)):
            for n in range(len(grandparent)):
                yield grandchild[m], grandparent[n]


job = Job(mapper=MyMapper, reducer=MyReducer)
