"""手机流量统计: 先按手机号汇总上行和下行流量, 再按总流量倒序排序。"""

from mapmill import Job, Mapper, Reducer


class FlowBean:
    def __init__(self, up_flow=0, down_flow=0):
        self.up_flow = up_flow
        self.down_flow = down_flow
        self.sum_flow = up_flow + down_flow

    def __str__(self):
        return str(self.up_flow) + "\t" + str(self.down_flow) + "\t" + str(self.sum_flow)


class FlowMapper(Mapper):
    def map(self, key, value):
        fields = value.split("\t")
        try:
            phone = fields[1]
            up = int(fields[len(fields) - 3])
            down = int(fields[len(fields) - 2])
        except (IndexError, ValueError):
            self.context.count("flow", "bad lines")
            return
        yield phone, FlowBean(up, down)


class FlowReducer(Reducer):
    def reduce(self, key, values):
        total_up = 0
        total_down = 0
        for bean in values:
            total_up += bean.up_flow
            total_down += bean.down_flow
        yield key, FlowBean(total_up, total_down)


class SortMapper(Mapper):
    def map(self, phone, bean):
        yield -bean.sum_flow, (phone, bean)


class SortReducer(Reducer):
    def reduce(self, key, values):
        for phone, bean in values:
            yield phone, str(bean)


job = Job(mapper=FlowMapper, reducer=FlowReducer).then(Job(mapper=SortMapper, reducer=SortReducer))
