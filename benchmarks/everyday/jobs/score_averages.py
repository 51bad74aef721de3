"""实验二: 求每个学生的平均分、最高分和不及格门数。"""

from mapmill import Job


def mapper(key, value):
    arr = value.strip().split(" ")
    if len(arr) == 4 and arr[3] != "缺考":
        try:
            score = int(arr[3])
        except ValueError:
            return
        yield arr[0] + "_" + arr[1], score


def reducer(key, values):
    scores = []
    for v in values:
        scores.append(v)
    total = 0
    best = 0
    fail = 0
    for i in range(len(scores)):
        total = total + scores[i]
        if scores[i] > best:
            best = scores[i]
        if scores[i] < 60:
            fail += 1
    avg = total / len(scores)
    yield key, "平均分:" + format(avg, ".2f") + " 最高分:" + str(best) + " 不及格:" + str(fail)


job = Job(mapper=mapper, reducer=reducer)
