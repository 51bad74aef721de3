"""First loan, last loan and number of loans for each library card (min / max / count)."""

from mapmill import Job


def map_func(key, line):
    data = line.split(",")
    if data[0] == "loan_id":  # header
        return
    if len(data) < 5:
        return
    card = data[1].strip().upper()
    when = data[3].split(" ")[0].split("/")  # month/day/year
    if card == "" or len(when) != 3:
        return
    day = when[2] + "-" + when[0].zfill(2) + "-" + when[1].zfill(2)
    yield card, {"min": day, "max": day, "count": 1}


def combine_func(card, values):
    result = {}
    for v in values:
        if "count" in result:
            if v["min"] < result["min"]:
                result["min"] = v["min"]
            if v["max"] > result["max"]:
                result["max"] = v["max"]
            result["count"] = result["count"] + v["count"]
        else:
            result["min"] = v["min"]
            result["max"] = v["max"]
            result["count"] = v["count"]
    yield card, result


def reduce_func(card, values):
    for _, r in combine_func(card, values):
        yield card, r["min"] + "\t" + r["max"] + "\t" + str(r["count"])


job = Job(mapper=map_func, combiner=combine_func, reducer=reduce_func)
