"""Reduce-side join of customers.tsv and orders.csv: what each customer spent."""

from mapmill import Job, Mapper


class Tag(Mapper):
    def setup(self):
        self.is_customer = self.context.input_file.name.startswith("customers")

    def map(self, offset, line):
        try:
            if self.is_customer:
                cid, name, country = line.split("\t")
                yield int(cid), (0, name, country)  # 0 sorts first
            else:
                order_id, cid, day, cents, state = line.split(",")
                if state != "returned":
                    yield int(cid), (1, day, int(cents))
        except ValueError:
            self.context.count("join", "skipped")


def join(cid, rows):
    who = "(no such customer)"
    days = []
    spent = 0
    for tag, a, b in rows:
        if tag == 0:
            who = a + " [" + b + "]"
        else:
            days.append(a)
            spent += b
    if days:
        yield cid, f"{who}\t{len(days)}\t{days[0]}..{days[-1]}\t{spent // 100}.{spent % 100:02d}"


job = Job(mapper=Tag, reducer=join, sort_values=True)
